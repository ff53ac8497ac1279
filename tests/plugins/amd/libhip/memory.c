#include <sys/mman.h>

#include "fake.h"

typedef enum origin { POOLED, DEVICE, MANAGED, PINNED, REGISTERED } origin;

typedef struct range {
  handle handle;
  origin origin;
  char *start;
  size_t bytes;
  hipMemPool_t pool;
} range;

struct ihipMemPoolHandle_t {
  handle handle;
  int lent;
};

#define EACH_RANGE(each)                                                                           \
  for (range *each = (range *)handles; each; each = (range *)each->handle.next)                    \
    if (strcmp(each->handle.kind, "memory") == 0 && each->bytes)

static range *range_at(const void *address) {
  const char *at = address;
  EACH_RANGE(each) if (each->start <= at && at < each->start + each->bytes) return each;
  return NULL;
}

void expose_device_memory(bool exposed) {
  EACH_RANGE(each) {
    if (each->origin <= DEVICE)
      mprotect(each->start, each->bytes, exposed ? PROT_READ | PROT_WRITE : PROT_NONE);
  }
}

static range *add(origin origin, void *start, size_t bytes) {
  range *new = make("memory", sizeof *new);
  *new = (range){new->handle, origin, start, bytes, NULL};
  return new;
}

static hipError_t allocate(origin origin, void **data, size_t bytes) {
  REQUIRE(bytes);
  if (bytes > (size_t)1 << 36) return refuse(hipErrorOutOfMemory);
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  *data = add(origin, mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, -1, 0), bytes)->start;
  memset(*data, 0xff, bytes < 1 << 20 ? bytes : 1 << 20);
  if (origin <= DEVICE) mprotect(*data, bytes, PROT_NONE);
  return hipSuccess;
}

static range *take(void *data, origin first, origin last) {
  range *found = range_at(data);
  REQUIRE(found && found->handle.alive && found->start == data);
  REQUIRE(first <= found->origin && found->origin <= last);
  found->handle.alive = false;
  return found;
}

/* The addresses stay out of reach, so that any later use faults. */
static void retire(void *taken) {
  range *freed = *(range **)taken;
  if (freed->origin != REGISTERED)
    mmap(freed->start, freed->bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
  freed->bytes = 0;
}

static hipError_t free_now(void *data, origin first, origin last) {
  retire(&(range *){take(data, first, last)});
  return hipSuccess;
}

hipError_t hipMalloc(void **data, size_t bytes) {
  CALL;
  return allocate(DEVICE, data, bytes);
}

hipError_t hipMallocManaged(void **data, size_t bytes, unsigned flags) {
  CALL;
  REQUIRE(flags == hipMemAttachGlobal && !lacks("managed"));
  return allocate(MANAGED, data, bytes);
}

hipError_t hipHostMalloc(void **data, size_t bytes, unsigned flags) {
  CALL;
  REQUIRE(flags == (hipHostMallocPortable | hipHostMallocMapped | hipHostMallocCoherent));
  return allocate(PINNED, data, bytes);
}

hipError_t hipFree(void *data) {
  CALL;
  return free_now(data, DEVICE, MANAGED);
}

hipError_t hipHostFree(void *data) {
  CALL;
  return free_now(data, PINNED, PINNED);
}

hipError_t hipMemPoolCreate(hipMemPool_t *pool, const hipMemPoolProps *wanted) {
  CALL;
  REQUIRE(!lacks("pools") && wanted->allocType == hipMemAllocationTypePinned);
  REQUIRE(wanted->location.type == hipMemLocationTypeDevice && chip(wanted->location.id));
  *pool = make("pool", sizeof **pool);
  (*pool)->handle.device = wanted->location.id;
  return hipSuccess;
}

hipError_t hipMemPoolSetAttribute(hipMemPool_t pool, hipMemPoolAttr name, void *value) {
  CALL;
  REQUIRE(alive(pool, "pool"));
  if (name == hipMemPoolAttrReleaseThreshold) REQUIRE(*(uint64_t *)value == UINT64_MAX);
  else REQUIRE(name == hipMemPoolReuseAllowInternalDependencies && !*(int *)value);
  return hipSuccess;
}

hipError_t hipMemPoolTrimTo(hipMemPool_t pool, size_t kept) {
  CALL;
  REQUIRE(alive(pool, "pool") && !kept);
  return hipSuccess;
}

hipError_t hipMemPoolDestroy(hipMemPool_t pool) {
  CALL;
  REQUIRE(alive(pool, "pool") && (!pool->lent || getenv("FAKE_HIP_FAIL")));
  pool->handle.alive = false;
  return hipSuccess;
}

hipError_t hipMallocFromPoolAsync(void **data, size_t bytes, hipMemPool_t pool, hipStream_t on) {
  CALL;
  REQUIRE(here(pool, "pool") && (!on || here(on, "stream")));
  hipError_t error = allocate(POOLED, data, bytes);
  if (!error) (range_at(*data)->pool = pool)->lent++;
  return error;
}

hipError_t hipFreeAsync(void *data, hipStream_t stream) {
  CALL;
  range *freed = take(data, POOLED, POOLED);
  freed->pool->lent--;
  enqueue(stream, retire, &freed, sizeof freed);
  return hipSuccess;
}

hipError_t hipHostRegister(void *data, size_t bytes, unsigned flags) {
  CALL;
  REQUIRE(bytes && flags == (hipHostRegisterPortable | hipHostRegisterMapped));
  EACH_RANGE(each) {
    REQUIRE(each->start + each->bytes <= (char *)data || (char *)data + bytes <= each->start);
  }
  add(REGISTERED, data, bytes);
  return hipSuccess;
}

hipError_t hipHostUnregister(void *data) {
  CALL;
  return free_now(data, REGISTERED, REGISTERED);
}

hipError_t hipHostGetDevicePointer(void **mapped, void *data, unsigned flags) {
  CALL;
  REQUIRE(!flags && range_at(data) && range_at(data)->origin >= PINNED);
  *mapped = data;
  return hipSuccess;
}

/* The header is HIP 5's. From HIP 6 on, 0 is memory that it does not know and the rest move up. */
hipError_t hipPointerGetAttributes(hipPointerAttribute_t *facts, const void *data) {
  CALL;
  range *found = range_at(data);
  int shift = version() >= 60000000;
  *facts = (hipPointerAttribute_t){0};
  if (!found) return shift ? hipSuccess : refuse(hipErrorInvalidValue);
  facts->memoryType = shift + (found->origin <= DEVICE ? hipMemoryTypeDevice : hipMemoryTypeHost);
  facts->device = found->handle.device;
  facts->devicePointer = (void *)data;
  facts->isManaged = found->origin == MANAGED;
  return hipSuccess;
}

typedef struct rows {
  char *to;
  const char *from; /* NULL for a fill */
  size_t to_pitch, from_pitch, width, count;
  int pattern;
} rows;

static void move(void *data) {
  rows *r = data;
  for (size_t row = 0; row < r->count; row++)
    memcpy(r->to + row * r->to_pitch, r->from ? r->from + row * r->from_pitch : (char *)&r->pattern,
           r->width);
}

static bool is_whole(const char *start, size_t bytes) {
  range *found = range_at(start);
  return !found || (found->handle.alive && start + bytes <= found->start + found->bytes) ||
         found->origin == REGISTERED;
}

static hipError_t transfer(hipStream_t stream, rows r) {
  REQUIRE(r.width && r.count && is_whole(r.to, (r.count - 1) * r.to_pitch + r.width));
  if (r.from) REQUIRE(is_whole(r.from, (r.count - 1) * r.from_pitch + r.width));
  else REQUIRE(range_at(r.to) && (uintptr_t)r.to % r.width == 0);
  enqueue(stream, move, &r, sizeof r);
  return hipSuccess;
}

hipError_t hipMemcpyAsync(void *to, const void *from, size_t bytes, hipMemcpyKind kind,
                          hipStream_t stream) {
  CALL;
  REQUIRE(from && kind == hipMemcpyDefault);
  return transfer(stream, (rows){to, from, 0, 0, bytes, 1, 0});
}

hipError_t hipMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                            size_t width, size_t count, hipMemcpyKind kind, hipStream_t stream) {
  CALL;
  REQUIRE(from && kind == hipMemcpyDefault && width <= to_pitch && width <= from_pitch);
  REQUIRE(to_pitch < INT32_MAX && from_pitch < INT32_MAX);
  return transfer(stream, (rows){to, from, to_pitch, from_pitch, width, count, 0});
}

#define MEMSET(bits, type)                                                                         \
  hipError_t hipMemsetD##bits##Async(hipDeviceptr_t to, type value, size_t n, hipStream_t on) {    \
    CALL;                                                                                          \
    return transfer(on, (rows){to, NULL, bits / 8, 0, bits / 8, n, value});                        \
  }
MEMSET(8, unsigned char)
MEMSET(16, unsigned short)
MEMSET(32, int)
