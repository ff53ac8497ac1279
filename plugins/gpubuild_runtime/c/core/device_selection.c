#include "device_selection.h"

#include <stdlib.h>
#include <string.h>

#include "../base/log.h"

static _Thread_local gb_device *thread_choice;
static _Atomic(gb_device *) environment_choice;

/* A message that grows, and is cut short when full. */
typedef struct text {
  char chars[1500];
} text;

static GB_PRINTF(3) void append(text *to, const char *separator, const char *format, ...) {
  size_t length = strlen(to->chars);
  if (length) snprintf(to->chars + length, sizeof to->chars - length, "%s", separator);
  length = strlen(to->chars);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(to->chars + length, sizeof to->chars - length, format, arguments);
  va_end(arguments);
}

static text targets(void) {
  text list = {""};
  for (uint32_t index = 0; index < gb_this_program.target_count; index++)
    append(&list, ", ", "%s", gb_this_program.targets[index].target);
  if (!gb_this_program.target_count) append(&list, "", "no target");
  return list;
}

static bool has_code(const gb_device *device) {
  return gb_best_variant(device, gb_this_program.target_count, gb_this_program.targets);
}

/* The number of the driver's devices. What is wrong, here and below, goes to `found`. */
static int count_devices(const gb_driver *driver, text *found) {
  gb_error error;
  int count = 0;
  if (driver->count(&count, &error) == GB_OK) return count;
  append(found, "; ", "%s: %s", driver->name, error.message);
  return 0;
}

static gb_device *usable(const gb_driver *driver, int ordinal, text *found) {
  gb_error error;
  gb_device *device;
  if (gb_device_at(driver, ordinal, &device, &error) != GB_OK) {
    append(found, "; ", "%s:%d: %s", driver->name, ordinal, error.message);
    return NULL;
  }
  if (has_code(device)) return device;
  append(found, "; ", "%s (%s) needs target %s", device->name, device->info.model,
         device->info.target);
  if (*device->info.limitation) append(found, ", since ", "%s", device->info.limitation);
  return NULL;
}

enum { ANY = -1 };

static gb_device *find(const gb_driver *driver, long ordinal, text *found) {
  int count = count_devices(driver, found);
  if (count && ordinal >= count)
    append(found, "; ", "%s has %d device%s", driver->name, count, count == 1 ? "" : "s");
  gb_device *device = NULL;
  for (int each = 0; each < count && !device; each++)
    if (ordinal == ANY || ordinal == each) device = usable(driver, each, found);
  return device;
}

/* Passes over a device in software, and leaves the first of those in `spare`. */
static gb_device *find_real(const gb_driver *driver, gb_device **spare, text *found) {
  for (int each = 0, count = count_devices(driver, found); each < count; each++) {
    gb_device *device = usable(driver, each, found);
    if (!device) continue;
    if (!device->info.is_software) return device;
    append(found, "; ", "%s (%s) is no GPU", device->name, device->info.model);
    if (!*spare) *spare = device;
  }
  return NULL;
}

static gb_device *find_any(bool gpu, gb_device **spare, text *found) {
  gb_device *device = NULL;
  for (uint32_t index = 0; index < gb_this_program.driver_count && !device; index++) {
    const gb_driver *driver = gb_this_program.drivers[index];
    if (driver->is_gpu == gpu) device = find_real(driver, spare, found);
  }
  return device;
}

static _Noreturn void refuse(const char *what, const text *found) {
  gb_fail(GB_NO_DEVICE, "cannot run on %s: %s has code for %s%s%s", what, gb_this_program.name,
          targets().chars, *found->chars ? "; " : "", found->chars);
}

static bool is_named(const char *value, size_t length, const char *name) {
  return strlen(name) == length && memcmp(value, name, length) == 0;
}

static gb_device *choose_named(const char *source, const char *value) {
  static const char *const platforms[] = {"cuda", "rocm", "vulkan", "cpu"};
  size_t length = strcspn(value, ":");
  const gb_driver *driver = NULL;
  for (uint32_t index = 0; index < gb_this_program.driver_count; index++)
    if (is_named(value, length, gb_this_program.drivers[index]->name))
      driver = gb_this_program.drivers[index];
  bool valid = driver;
  for (size_t index = 0; index < sizeof platforms / sizeof *platforms; index++)
    valid |= is_named(value, length, platforms[index]);

  long ordinal = ANY;
  if (value[length]) {
    const char *digits = value + length + 1;
    valid &= *digits && !digits[strspn(digits, "0123456789")];
    ordinal = strtol(digits, NULL, 10);
  }
  if (!valid)
    gb_fail(GB_BAD_ARGUMENT, "%s is \"%s\"; expected auto, cuda[:N], rocm[:N], vulkan[:N] or cpu",
            source, value);

  text found = {""};
  gb_device *device = driver ? find(driver, ordinal, &found) : NULL;
  if (!device) refuse(value, &found);
  return device;
}

/* `why` is filled in if `auto` comes down to a device that is no GPU. */
static gb_device *choose(const char *source, const char *value, text *why) {
  if (value && *value && strcmp(value, "auto") != 0) return choose_named(source, value);
  text found = {""};
  gb_device *spare = NULL, *device = find_any(true, &spare, &found);
  if (device) return device;
  device = find_any(false, &spare, &found);
  if (!device) device = spare;
  if (!device) refuse("this machine", &found);
  append(why, "", "running on the %s device: %s", device->name,
         *found.chars ? found.chars : "no GPU target is built in");
  return device;
}

gb_device *gb_chosen_device(void) { return thread_choice ? thread_choice : environment_choice; }

const char *gb_threads_device(void) { return thread_choice ? thread_choice->name : NULL; }

void gb_forget_choice(void) { environment_choice = NULL; }

gb_device *gb_need_device(void) {
  gb_context *context = gb_current;
  if (!context->device) context->device = context->call->device;
  if (!context->device) context->device = environment_choice;
  if (!context->device) {
    text why = {""};
    context->device = choose("GPUBUILD_DEVICE", getenv("GPUBUILD_DEVICE"), &why);
    if (!atomic_exchange(&environment_choice, context->device) && *why.chars)
      gb_notice("%s", why.chars);
  }
  gb_enter(context->device);
  return context->device;
}

gb_device *gb_device_if_open(void) {
  gb_context *context = gb_current;
  gb_device *device = context->device ? context->device : context->call->device;
  if (!device) device = environment_choice;
  return device && device->open ? gb_need_device() : NULL;
}

void gb_choose_device(void *name) {
  text why = {""};
  thread_choice = name ? choose("the device", name, &why) : NULL;
  if (*why.chars) gb_notice("%s", why.chars);
}

gb_device *gb_find_device(const gb_driver *driver, int32_t ordinal) {
  text found = {""}, name = {""};
  gb_device *device = ordinal < 0 ? NULL : find(driver, ordinal, &found);
  if (device) return device;
  append(&name, "", "%s:%d (gpu.set_default_device)", driver->name, ordinal);
  refuse(name.chars, &found);
}

/* Counts the devices that there is code for, and stops at number `wanted`. */
static int list(int wanted, const char **name) {
  int listed = 0;
  text ignored = {""};
  for (uint32_t index = 0; index < gb_this_program.driver_count; index++) {
    const gb_driver *driver = gb_this_program.drivers[index];
    for (int ordinal = 0, count = count_devices(driver, &ignored); ordinal < count; ordinal++) {
      gb_device *device = usable(driver, ordinal, &ignored);
      if (device && listed++ == wanted) {
        *name = device->name;
        return listed;
      }
    }
  }
  return listed;
}

int gb_device_count(void) { return list(ANY, NULL); }

const char *gb_device_name(int index) {
  const char *name = NULL;
  list(index, &name);
  return name;
}
