/* Reading the weight file, once. It is not mapped, so a later change cannot end the process. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "gpubuild/weights.h"

enum { MAX_HEADER = 100000000 }; /* the format's own limit */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_loaded;

/* The kernel writes a line break in a path as \012. */
static void unescape(char *path) {
  while ((path = strstr(path, "\\012"))) {
    *path++ = '\n';
    memmove(path, path + 3, strlen(path + 3) + 1);
  }
}

/* Beside the file that holds this code. dladdr's name for that may be relative to a folder that
 * the process has left. */
static bool locate(char *path, size_t size) {
  FILE *maps = fopen("/proc/self/maps", "re");
  char *line = NULL;
  size_t capacity = 0;
  bool found = false;
  while (maps && !found && getline(&line, &capacity, maps) > 0) {
    uintptr_t low, high, here = (uintptr_t)locate;
    char *folder = strchr(line, '/');
    if (sscanf(line, "%" SCNxPTR "-%" SCNxPTR, &low, &high) != 2) continue;
    if (!folder || here < low || here >= high) continue;
    *strrchr(folder, '/') = 0;
    unescape(folder);
    found = (size_t)snprintf(path, size, "%s/%s", folder, gb_this_weight_file.name) < size;
  }
  free(line);
  if (maps) fclose(maps);
  return found;
}

/* A static library ends up in a program that may be far from where the library was installed.
 * Changes `path` if the file is on that program's library search path, which only glibc tells. */
static void search(char *path, size_t size) {
#ifdef __GLIBC__
  Dl_info unused;
  Dl_serinfo counts;
  void *object;
  if (!dladdr1(&is_loaded, &unused, &object, RTLD_DL_LINKMAP)) return;
  if (dlinfo(object, RTLD_DI_SERINFOSIZE, &counts)) return;
  Dl_serinfo *folders = malloc(counts.dls_size > sizeof counts ? counts.dls_size : sizeof counts);
  if (!folders) return;
  *folders = counts;
  unsigned count = dlinfo(object, RTLD_DI_SERINFO, folders) ? 0 : folders->dls_cnt;
  for (const Dl_serpath *folder = folders->dls_serpath; count--; folder++) {
    char found[PATH_MAX];
    int length = snprintf(found, sizeof found, "%s/%s", folder->dls_name, gb_this_weight_file.name);
    if ((size_t)length < size && !access(found, F_OK)) {
      strcpy(path, found);
      break;
    }
  }
  free(folders);
#else
  (void)path, (void)size;
#endif
}

static bool unreadable(gb_weight_fault *fault) {
  return gb_weights_refuse(fault, "cannot be read: %m");
}

static bool read_at(int file, void *to, uint64_t bytes, uint64_t offset, gb_weight_fault *fault) {
  for (uint64_t done = 0; done < bytes;) {
    ssize_t got = pread(file, (char *)to + done, bytes - done, (off_t)(offset + done));
    if (got < 0 && errno != EINTR) return unreadable(fault);
    if (got == 0)
      return gb_weights_refuse(fault, "is cut short, at %" PRIu64 " bytes", offset + done);
    if (got > 0) done += (uint64_t)got;
  }
  return true;
}

static bool read_weights(int file, gb_weight_fault *fault) {
  const gb_weight_file *wanted = &gb_this_weight_file;
  struct stat info;
  uint64_t length; /* little-endian, as every host is */
  if (fstat(file, &info)) return unreadable(fault);
  if (!S_ISREG(info.st_mode)) return gb_weights_refuse(fault, "is not a plain file");
  if (!read_at(file, &length, sizeof length, 0, fault)) return false;
  if (length > MAX_HEADER)
    return gb_weights_refuse(fault, "is not a safetensors file: it starts with no header's length");
  uint64_t start = sizeof length + length, size = (uint64_t)info.st_size;
  if (start > size) return gb_weights_refuse(fault, "is cut short, at %" PRIu64 " bytes", size);

  char *header = malloc(length + 1);
  uint64_t *offsets = calloc(wanted->count, sizeof *offsets);
  bool is_good =
      header && offsets ? read_at(file, header, length, sizeof length, fault) : unreadable(fault);
  is_good = is_good && gb_find_weights(wanted, header, length, size - start, offsets, fault);
  for (size_t index = 0; is_good && index < wanted->count; index++) {
    const gb_weight *weight = &wanted->weights[index];
    is_good = read_at(file, weight->data, weight->bytes, start + offsets[index], fault);
  }
  free(header);
  free(offsets);
  return is_good;
}

static bool load(const char *path, gb_weight_fault *fault) {
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a pipe must not hang the call */
  if (file < 0) return errno == ENOENT ? gb_weights_refuse(fault, "is missing") : unreadable(fault);
  bool is_good = read_weights(file, fault);
  close(file);
  return is_good;
}

void gb_load_weights(void) {
  if (is_loaded) return;
  char path[PATH_MAX];
  gb_weight_fault fault;
  if (!locate(path, sizeof path))
    gb_fail(GB_BAD_WEIGHTS,
            "cannot find the weight file %s: /proc/self/maps does not say where %s is",
            gb_this_weight_file.name, gb_this_program.name);
  if (gb_weights_are_searched && access(path, F_OK)) search(path, sizeof path);
  pthread_mutex_lock(&lock);
  bool is_good = is_loaded = is_loaded || load(path, &fault);
  pthread_mutex_unlock(&lock);
  if (!is_good) gb_fail(GB_BAD_WEIGHTS, "the weight file %s %s", path, fault.text);
}
