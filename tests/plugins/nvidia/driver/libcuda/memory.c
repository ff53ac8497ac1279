/* Memory of every kind. A device address is one that the host cannot read, and none is reused. */
#include <sys/mman.h>

#include "fake.h"

typedef enum origin { POOLED, PLAIN, MANAGED, PINNED, REGISTERED } origin;

typedef struct block {
  struct block *next;
  origin origin;
  int device;
  CUdeviceptr address; /* for kernels */
  CUdeviceptr host;    /* where the bytes are */
  size_t bytes;
  bool ready;   /* its stream has passed its allocation */
  bool freeing; /* its free is enqueued */
  bool in_graph; /* each launch of a graph allocates and frees it */
} block;

enum { PAGE = 4096, STALE = 0xa5, MAX_STALE = 1 << 20 };
static const size_t ADDRESSES = (size_t)1 << 37;

static block *blocks;
static CUdeviceptr first_address, next_address;
static size_t bytes_in_use;

static bool on_device(const block *at) { return at->origin == POOLED || at->origin == PLAIN; }

static block *block_at(CUdeviceptr address) {
  block *at = blocks;
  while (at && address - at->address >= at->bytes &&
         (on_device(at) || address - at->host >= at->bytes))
    at = at->next;
  return at;
}

static CUdeviceptr map(size_t bytes, int protection) {
  void *data = mmap(NULL, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  REQUIRE(data != MAP_FAILED, "the stand-in cannot map %zu bytes", bytes);
  return (CUdeviceptr)data;
}

static CUdeviceptr new_address(size_t bytes) {
  if (!first_address) next_address = first_address = map(ADDRESSES, PROT_NONE);
  CUdeviceptr address = next_address;
  next_address += (bytes / PAGE + 2) * PAGE;
  REQUIRE(next_address - first_address <= ADDRESSES, "the stand-in has run out of addresses");
  return address;
}

static block *add(origin origin, CUdeviceptr address, CUdeviceptr host, size_t bytes) {
  block *new = malloc(sizeof *new);
  *new = (block){blocks, origin, current_device(), address, host, bytes, origin != POOLED,
                 false, false};
  note(", \"bytes\": %zu", bytes);
  return blocks = new;
}

static CUresult allocate(origin origin, size_t bytes, CUdeviceptr *address) {
  REQUIRE(bytes > 0, "0 bytes");
  if (origin != POOLED) require_no_capture();
  if (bytes > (size_t)setting("FAKE_CUDA_MEMORY", 16LL << 30) - bytes_in_use)
    return CUDA_ERROR_OUT_OF_MEMORY;
  bytes_in_use += bytes;
  *address = new_address(bytes);
  block *new = add(origin, *address, *address, bytes);
  if (on_device(new)) new->host = map(bytes, PROT_READ | PROT_WRITE);
  else mprotect((void *)new->host, bytes, PROT_READ | PROT_WRITE);
  memset((void *)new->host, STALE, bytes < MAX_STALE ? bytes : MAX_STALE);
  return CUDA_SUCCESS;
}

static void drop(block *old) {
  block **link = &blocks;
  while (*link != old) link = &(*link)->next;
  *link = old->next;
  if (old->origin != REGISTERED) {
    bytes_in_use -= old->bytes;
    madvise((void *)old->host, old->bytes, MADV_DONTNEED);
    mprotect((void *)old->host, old->bytes, PROT_NONE);
  }
  free(old);
}

/* `origins` has a bit for each that this way of freeing is for. */
static block *to_free(CUdeviceptr address, unsigned origins) {
  block *old = block_at(address);
  REQUIRE(old && !old->freeing, "%#llx is not allocated", address);
  REQUIRE(origins >> old->origin & 1, "%#llx was allocated in another way", address);
  REQUIRE(address == (on_device(old) ? old->address : old->host), "not the start of its memory");
  return old;
}

/* Enqueued work that still uses it is caught when it runs. */
static CUresult free_now(CUdeviceptr address, unsigned origins) {
  require_no_capture();
  block *old = to_free(address, origins);
  if (leaks_excused) finish_everything();
  drop(old);
  return CUDA_SUCCESS;
}

char *reach(CUdeviceptr address, size_t bytes, bool enqueueing) {
  block *at = block_at(address);
  if (!at) {
    REQUIRE(address && (!first_address || address - first_address >= ADDRESSES),
            "%#llx is not allocated when the work %s", address,
            enqueueing ? "is enqueued" : "runs");
    return (char *)address;
  }
  size_t offset = address - (address - at->address < at->bytes ? at->address : at->host);
  REQUIRE(bytes <= at->bytes - offset, "%zu bytes at %#llx pass the end of their memory", bytes,
          address);
  REQUIRE(!enqueueing || !at->freeing, "%#llx is used after its free", address);
  REQUIRE(enqueueing || at->ready, "%#llx is used on a stream that does not follow its allocation",
          address);
  return (char *)at->host + offset;
}

const char *memory_at(CUdeviceptr address) {
  block *at = block_at(address);
  if (!at || address - at->address >= at->bytes) return NULL;
  return (const char *[]){"device", "device", "managed", "pinned", "registered"}[at->origin];
}

int owner_of(CUdeviceptr address) {
  block *at = block_at(address);
  return at && on_device(at) ? at->device : -1;
}

bool is_pooled(CUdeviceptr address) {
  return block_at(address) && block_at(address)->origin == POOLED;
}

void drop_graph_memory(void) {
  for (block *at = blocks, *next; at; at = next) {
    next = at->next;
    REQUIRE(!at->in_graph || at->freeing, "a graph that leaves memory cannot be launched twice");
    if (at->in_graph) drop(at);
  }
}

void require_no_memory(int device) {
  for (block *at = blocks; at; at = at->next)
    REQUIRE(at->device != device, "%zu bytes of %s memory are still in use", at->bytes,
            memory_at(at->address));
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties) {
  CALL(CONTEXT);
  REQUIRE(!lacks("pools"), "the device has no pools");
  CUmemPoolProps plain;
  memset(&plain, 0, sizeof plain);
  plain.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  plain.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  plain.location.id = current_device();
  REQUIRE(memcmp(&plain, properties, sizeof plain) == 0, "bad properties");
  *pool = create(POOL, current_device(), 0);
  return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute name, void *value) {
  CALL(INIT);
  live(pool, POOL);
  if (name == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
    note(", \"release_threshold\": %llu", (unsigned long long)*(cuuint64_t *)value);
  else
    REQUIRE(name == CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES, "bad attribute %d", name);
  return CUDA_SUCCESS;
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t bytes) {
  CALL(INIT);
  live(pool, POOL);
  note(", \"bytes\": %zu", bytes);
  return CUDA_SUCCESS;
}

CUresult cuMemPoolDestroy(CUmemoryPool pool) {
  CALL(INIT);
  live(pool, POOL)->alive = false;
  return CUDA_SUCCESS;
}

static void become_ready(void *data) { (*(block **)data)->ready = true; }

static void become_free(void *data) {
  block *old = *(block **)data;
  REQUIRE(old->ready, "memory is freed on a stream that does not follow its allocation");
  if (old->in_graph) old->ready = false;
  else drop(old);
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t bytes, CUmemoryPool pool,
                                 CUstream stream) {
  CALL(CONTEXT);
  live_here(pool, POOL);
  CUresult result = allocate(POOLED, bytes, address);
  if (result == CUDA_ERROR_OUT_OF_MEMORY) {
    finish_everything(); /* enqueued frees count as room */
    result = allocate(POOLED, bytes, address);
  }
  if (result != CUDA_SUCCESS) return result;
  blocks->in_graph = is_captured(stream);
  enqueue(stream, become_ready, &blocks, sizeof blocks);
  return CUDA_SUCCESS;
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  CALL(CONTEXT);
  block *old = to_free(address, 1 << POOLED);
  REQUIRE(old->in_graph == is_captured(stream), "only a graph's own memory is freed in it");
  old->freeing = true;
  enqueue(stream, become_free, &old, sizeof old);
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
  CALL(CONTEXT);
  return allocate(PLAIN, bytes, address);
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t bytes, unsigned flags) {
  CALL(CONTEXT);
  REQUIRE(flags == CU_MEM_ATTACH_GLOBAL, "not every stream could use the memory");
  REQUIRE(!lacks("managed"), "the host could not use the memory while a kernel runs");
  return allocate(MANAGED, bytes, address);
}

CUresult cuMemFree(CUdeviceptr address) {
  CALL(CONTEXT);
  return free_now(address, 1 << PLAIN | 1 << MANAGED);
}

CUresult cuMemHostAlloc(void **data, size_t bytes, unsigned flags) {
  CALL(CONTEXT);
  REQUIRE(flags == (CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP), "bad flags");
  CUdeviceptr address = 0;
  CUresult result = allocate(PINNED, bytes, &address);
  *data = (void *)address;
  return result;
}

CUresult cuMemFreeHost(void *data) {
  CALL(CONTEXT);
  return free_now((CUdeviceptr)data, 1 << PINNED);
}

static bool is_writable(CUdeviceptr address) {
  FILE *maps = fopen("/proc/self/maps", "re");
  CUdeviceptr low, high;
  char access[5];
  bool writable = false;
  while (fscanf(maps, "%llx-%llx %4s%*[^\n]", &low, &high, access) == 3)
    if (low <= address && address < high) writable = access[1] == 'w';
  fclose(maps);
  return writable;
}

CUresult cuMemHostRegister(void *data, size_t bytes, unsigned flags) {
  CALL(CONTEXT);
  CUdeviceptr host = (CUdeviceptr)data;
  REQUIRE(data && bytes, "an empty range");
  require_no_capture();
  REQUIRE((flags & ~CU_MEMHOSTREGISTER_READ_ONLY) ==
              (CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP),
          "bad flags");
  for (block *at = blocks; at; at = at->next)
    REQUIRE(host >= at->host + at->bytes || at->host >= host + bytes,
            "the range overlaps %s memory", memory_at(at->address));
  if (!(flags & CU_MEMHOSTREGISTER_READ_ONLY) && !is_writable(host))
    return CUDA_ERROR_INVALID_VALUE;
  add(REGISTERED, lacks("same-address") ? new_address(bytes + PAGE) + host % PAGE : host, host,
      bytes);
  return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void *data) {
  CALL(CONTEXT);
  return free_now((CUdeviceptr)data, 1 << REGISTERED);
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *address, void *data, unsigned flags) {
  CALL(CONTEXT);
  block *at = block_at((CUdeviceptr)data);
  REQUIRE(at && at->origin >= PINNED && flags == 0, "%p is not pinned", data);
  *address = at->address + ((CUdeviceptr)data - at->host);
  return CUDA_SUCCESS;
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *names, void **values,
                                CUdeviceptr address) {
  CALL(NOTHING);
  if (!initialized) return CUDA_ERROR_NOT_INITIALIZED;
  block *at = block_at(address);
  for (unsigned i = 0; i < count; i++) {
    switch (names[i]) {
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      *(unsigned *)values[i] =
          !at ? 0 : at->origin >= PINNED ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
      break;
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
      *(unsigned *)values[i] = at && at->origin == MANAGED;
      break;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      *(int *)values[i] = at ? at->device : CU_DEVICE_INVALID;
      break;
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
      *(CUdeviceptr *)values[i] =
          !at ? 0 : memory_at(address) ? address : at->address + (address - at->host);
      break;
    default: violation("the stand-in does not know attribute %d", names[i]);
    }
  }
  return CUDA_SUCCESS;
}
