#include "strict_driver.h"

#include <pthread.h>
#include <string.h>

/* Device addresses are host addresses with a bit set that no host access survives. */
#define DEVICE_BIT ((uintptr_t)1 << 60)
enum { MAX_PENDING = 512, MAX_BYTES = 1 << 28 };

typedef struct region {
  struct region *next;
  uintptr_t address;
  size_t bytes;
  gb_memory kind;
  void *device;
  bool registered, released, in_graph;
} region;

typedef struct point {
  struct stream *stream;
  long count;
} point;

typedef struct work {
  struct work *next;
  enum { LAUNCH, COPY, FILL, WAIT, RELEASE } kind;
  void (*run)(const void *pack);
  gb_transfer transfer;
  size_t size;
  point after;
  region *region;
  uint64_t pack[];
} work;

typedef struct stream {
  struct stream *next;
  void *device;
  work *first, *last;
  long enqueued, done;
  bool failed;
} stream;

strict_state strict;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static region *regions;
static stream *streams, *running;
static unsigned seed;
static char handles[3];
static stream default_streams[sizeof handles], graph, *captured;
static _Thread_local void *entered[8];
static _Thread_local int depth;

static stream *stream_of(void *device, void *handle) {
  if (handle && handle == captured) return &graph;
  stream *on = handle ? handle : &default_streams[(char *)device - handles];
  if (!handle) on->device = device;
  return on;
}

static bool begin(void *device, gb_error *error) {
  EXPECT(depth && entered[depth - 1] == device);
  pthread_mutex_lock(&lock);
  if (!error || --strict.fail_in != 0) return true;
  pthread_mutex_unlock(&lock);
  gb_error_set(error, GB_DEVICE_ERROR, "the driver was told to fail");
  return false;
}

static gb_status end(void) {
  pthread_mutex_unlock(&lock);
  return GB_OK;
}

#define BEGIN() \
  if (!begin(device, error)) return GB_DEVICE_ERROR

static region *region_of(uintptr_t address, size_t bytes) {
  region *each = regions;
  while (each && (address >= each->address + each->bytes || address + bytes <= each->address))
    each = each->next;
  return each;
}

static void remove_region(region *gone) {
  region **link = &regions;
  while (*link != gone) link = &(*link)->next;
  *link = gone->next;
  if (!gone->registered) free((void *)(gone->address & ~DEVICE_BIT));
  free(gone);
}

/* Like CUDA, it refuses a range that is only partly in one region. */
static void *any_bytes(uintptr_t address, size_t bytes) {
  region *found = region_of(address, bytes);
  if (found) EXPECT(found->address <= address && address + bytes <= found->address + found->bytes);
  else EXPECT(!(address & DEVICE_BIT));
  return (void *)(address & ~DEVICE_BIT);
}

void *strict_bytes(uintptr_t address, size_t bytes) {
  region *found = region_of(address, bytes);
  EXPECT(found && (found->kind != GB_MEMORY_DEVICE || found->device == running->device));
  return any_bytes(address, bytes);
}

void strict_fault(void) { running->failed = true; }
bool strict_is_device_address(const void *data) { return (uintptr_t)data & DEVICE_BIT; }

static void run_until(point goal) {
  EXPECT(goal.stream != &graph);
  for (stream *on = goal.stream; on && on->done < goal.count;) {
    work *next = on->first;
    if (next->kind == WAIT) run_until(next->after);
    running = on;
    if (next->kind == LAUNCH) next->run(next->pack);
    if (next->kind == RELEASE) remove_region(next->region);
    gb_transfer *move = &next->transfer;
    for (size_t row = 0; row < move->rows; row++) {
      uintptr_t to = (uintptr_t)move->to + row * move->to_pitch;
      if (next->kind == COPY)
        memmove((void *)(to & ~DEVICE_BIT),
                (void *)(((uintptr_t)move->from + row * move->from_pitch) & ~DEVICE_BIT),
                move->width);
      for (size_t at = 0; next->kind == FILL && at < move->width; at += next->size)
        memcpy(strict_bytes(to + at, next->size), next->pack, next->size);
    }
    on->first = next->next;
    on->done++;
    free(next);
  }
}

static gb_status enqueue(void *device, void *handle, work item, const void *pack, size_t bytes) {
  stream *on = stream_of(device, handle);
  EXPECT(on->device == device && (on != &graph || item.kind != WAIT));
  work *added = malloc(sizeof item + bytes);
  *added = item;
  if (bytes) memcpy(added->pack, pack, bytes);
  *(on->first ? &on->last->next : &on->first) = added;
  on->last = added;
  on->enqueued++;
  if (on == &graph) return end();
  if (on->enqueued - on->done > MAX_PENDING || (unsigned)rand_r(&seed) % 100 < strict.hurry)
    run_until((point){on, on->enqueued});
  return end();
}

static gb_status count_gpus(int *count, gb_error *error) {
  *count = getenv("STRICT_GPUS") ? atoi(getenv("STRICT_GPUS")) : 2;
  return *count ? GB_OK : gb_error_set(error, GB_NO_DEVICE, "no GPU is plugged in");
}

static gb_status count_cpus(int *count, gb_error *error) {
  *count = 1;
  return getenv("STRICT_CPUS") ? gb_error_set(error, GB_NO_DEVICE, "it is switched off") : GB_OK;
}

static gb_status describe(int ordinal, gb_device_info *info, gb_error *error) {
  *info = (gb_device_info){
      "Strict", "", {1 << 30, 65535, 65535}, {1024, 1024, 64}, 1024, 49152, .max_cluster = 8};
  strcpy(info->target, getenv("STRICT_CHIP") ? getenv("STRICT_CHIP") : "sm_90");
  return GB_OK;
}

static int fit_gpu(const gb_device_info *info, const char *target) {
  return strcmp(target, info->target) <= 0 ? atoi(target + 3) : 0;
}

static int fit_cpu(const gb_device_info *info, const char *target) { return 1; }

static gb_status open_gpu(int ordinal, void **device, gb_error *error) {
  pthread_mutex_lock(&lock);
  strict.devices++, strict.opens++;
  *device = &handles[ordinal];
  return end();
}

static gb_status open_cpu(int ordinal, void **device, gb_error *error) {
  return open_gpu(2, device, error);
}

static void close_device(void *device) {
  EXPECT(!depth);
  if (--strict.devices) return;
  for (stream *each; (each = streams); free(each)) streams = each->next;
}

static gb_status enter(void *device, gb_error *error) { return entered[depth++] = device, GB_OK; }
static void leave(void *device) { EXPECT(depth && entered[--depth] == device); }

static gb_status load(void *device, const gb_blob *blob, void **module, gb_error *error) {
  BEGIN();
  strict.modules++, strict.loads++;
  *module = (void *)blob->data;
  return end();
}

static void unload(void *device, void *module) { begin(device, NULL), strict.modules--, end(); }

static gb_status find(void *device, void *module, const char *name, void **function,
                      gb_error *error) {
  BEGIN();
  strict_kernel *kernel = module;
  while (strcmp(kernel->name, name)) kernel++;
  *function = kernel;
  return end();
}

static gb_status launch(void *device, void *on, const gb_dispatch *dispatch, gb_error *error) {
  BEGIN();
  strict.launches++;
  strict.last_launch = *dispatch;
  strict.last_stream = on;
  strict.last_word = *(const uintptr_t *)dispatch->pack;
  char *at = (char *)dispatch->pack;
  void **parameter = dispatch->parameters;
  for (uint32_t index = 0; index < dispatch->kernel->argument_count; index++) {
    gb_argument argument = dispatch->kernel->arguments[index];
    int members = argument.kind != GB_MEMREF ? 1 : argument.rank < 0 ? 2 : 3 + 2 * argument.rank;
    for (; members--; at += argument.kind == GB_SCALAR ? (argument.size + 7) / 8 * 8 : 8)
      EXPECT(*parameter++ == at);
  }
  for (int extra = 0; dispatch->kernel->assertion_count && extra < 2; extra++, at += 8)
    EXPECT(*parameter++ == at);
  EXPECT(at == (char *)dispatch->pack + dispatch->pack_size);
  work item = {.kind = LAUNCH, .run = ((strict_kernel *)dispatch->function)->run};
  return enqueue(device, on, item, dispatch->pack, dispatch->pack_size);
}

static gb_status stream_create(void *device, void **created, gb_error *error) {
  BEGIN();
  stream *added = *created = calloc(1, sizeof *added);
  *added = (stream){.next = streams, .device = device};
  streams = added;
  strict.streams++, strict.creations++;
  return end();
}

static void stream_destroy(void *device, void *gone) {
  begin(device, NULL);
  EXPECT(!((stream *)gone)->first);
  strict.streams--;
  end();
}

static gb_status stream_finish(void *device, void *handle, gb_error *error) {
  begin(device, NULL);
  stream *on = stream_of(device, handle);
  EXPECT(!captured);
  strict.waits++;
  run_until((point){on, on->enqueued});
  bool failed = on->failed;
  on->failed = false;
  end();
  return failed ? gb_error_set(error, GB_DEVICE_ERROR, "a kernel faulted") : GB_OK;
}

static gb_status event_create(void *device, void **event, gb_error *error) {
  BEGIN();
  *event = calloc(1, sizeof(point));
  strict.events++, strict.creations++;
  return end();
}

static void event_destroy(void *device, void *event) {
  begin(device, NULL), strict.events--, free(event), end();
}

static gb_status event_record(void *device, void *event, void *handle, gb_error *error) {
  BEGIN();
  stream *on = stream_of(device, handle);
  *(point *)event = (point){on, on->enqueued};
  return end();
}

static gb_status event_wait(void *device, void *event, void *on, gb_error *error) {
  BEGIN();
  return enqueue(device, on, (work){.kind = WAIT, .after = *(point *)event}, NULL, 0);
}

static gb_status event_finish(void *device, void *event, gb_error *error) {
  BEGIN();
  strict.waits++;
  run_until(*(point *)event);
  return end();
}

static void add_region(region added) {
  added.next = regions;
  *(regions = malloc(sizeof added)) = added;
}

static gb_status allocate(void *device, void *on, gb_memory kind, size_t bytes, void **data,
                          gb_error *error) {
  EXPECT(bytes && (kind == GB_MEMORY_DEVICE || !captured));
  if (bytes > MAX_BYTES) return gb_error_set(error, GB_OUT_OF_MEMORY, "out of memory");
  BEGIN();
  bytes = (bytes + 255) / 256 * 256;
  uintptr_t address = (uintptr_t)memset(aligned_alloc(256, bytes), 0xab, bytes);
  if (kind == GB_MEMORY_DEVICE) address |= DEVICE_BIT;
  add_region((region){.address = address, .bytes = bytes, .kind = kind, .device = device});
  regions->in_graph = stream_of(device, on) == &graph;
  *data = (void *)address;
  strict.allocations += kind != GB_MEMORY_PINNED;
  strict.creations += kind == GB_MEMORY_PINNED;
  return end();
}

static gb_status release(void *device, void *on, gb_memory kind, void *data, gb_error *error) {
  begin(device, NULL);
  region *found = region_of((uintptr_t)data, 1);
  EXPECT(found && found->address == (uintptr_t)data && found->kind == kind && !found->released);
  EXPECT(found->device == device && found->in_graph == (stream_of(device, on) == &graph));
  found->released = true;
  strict.allocations -= kind != GB_MEMORY_PINNED;
  if (kind == GB_MEMORY_DEVICE)
    return enqueue(device, on, (work){.kind = RELEASE, .region = found}, NULL, 0);
  remove_region(found);
  return end();
}

static gb_status pin(void *device, void *data, size_t bytes, void **mapped, gb_error *error) {
  if (strict.refuse_pins) return gb_error_set(error, GB_DEVICE_ERROR, "it is read-only");
  begin(device, NULL);
  EXPECT(bytes && !region_of((uintptr_t)data, bytes));
  add_region((region){NULL, (uintptr_t)data, bytes, GB_MEMORY_PINNED, device, true, false, false});
  *mapped = data;
  strict.pins++;
  return end();
}

static gb_status unpin(void *device, void *data, gb_error *error) {
  begin(device, NULL);
  region *found = region_of((uintptr_t)data, 1);
  EXPECT(found && found->registered && found->address == (uintptr_t)data);
  remove_region(found);
  strict.pins--;
  return end();
}

static gb_memory locate(void *device, const void *data) {
  begin(device, NULL);
  region *found = region_of((uintptr_t)data, 1);
  gb_memory kind = found ? found->kind : GB_MEMORY_HOST;
  if (kind == GB_MEMORY_DEVICE && found->device != device) kind = GB_MEMORY_OTHER_DEVICE;
  end();
  return kind;
}

static void check_side(const void *data, size_t pitch, const gb_transfer *transfer) {
  EXPECT(transfer->width && transfer->rows && (transfer->rows == 1 || pitch >= transfer->width));
  any_bytes((uintptr_t)data, (transfer->rows - 1) * pitch + transfer->width);
}

static gb_status copy(void *device, void *on, const gb_transfer *transfer, gb_error *error) {
  BEGIN();
  check_side(transfer->to, transfer->to_pitch, transfer);
  check_side(transfer->from, transfer->from_pitch, transfer);
  strict.copies++;
  return enqueue(device, on, (work){.kind = COPY, .transfer = *transfer}, NULL, 0);
}

static gb_status fill(void *device, void *on, const gb_transfer *transfer, size_t size,
                      gb_error *error) {
  BEGIN();
  check_side(transfer->to, transfer->to_pitch, transfer);
  EXPECT(size == 1 || size == 2 || size == 4);
  EXPECT(((uintptr_t)transfer->to | transfer->to_pitch | transfer->width) % size == 0);
  strict.fills++;
  work item = {.kind = FILL, .transfer = *transfer, .size = size};
  return enqueue(device, on, item, transfer->from, size);
}

static gb_status is_captured(void *device, void *on, bool *answer, gb_error *error) {
  BEGIN();
  *answer = stream_of(device, on) == &graph;
  return end();
}

void strict_begin_capture(void *on) {
  captured = on;
  graph = (stream){.device = captured->device};
}

void strict_end_capture(void) { captured = NULL; }

void strict_launch_graph(void) {
  stream instance = graph;
  run_until((point){&instance, instance.enqueued});
}

#define THE_REST                                                                              \
  .close = close_device, .enter = enter, .leave = leave, .load = load, .unload = unload,      \
  .find = find, .launch = launch, .stream_create = stream_create,                             \
  .stream_destroy = stream_destroy, .stream_finish = stream_finish,                           \
  .event_create = event_create, .event_destroy = event_destroy, .event_record = event_record, \
  .event_wait = event_wait, .event_finish = event_finish, .allocate = allocate,               \
  .release = release, .pin = pin, .unpin = unpin, .locate = locate, .copy = copy, .fill = fill, \
  .is_captured = is_captured

const gb_driver strict_gpu = {"cuda", true, count_gpus, describe, fit_gpu, open_gpu, THE_REST};
const gb_driver strict_cpu = {"cpu", false, count_cpus, describe, fit_cpu, open_cpu, THE_REST};
