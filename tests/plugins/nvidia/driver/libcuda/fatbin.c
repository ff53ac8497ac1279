/* Reading a fatbin, and a kernel's facts from its cubin or PTX. NVIDIA documents neither binary
 * layout; these are as nvFatbin and ptxas write them and as cuobjdump shows them. */
#include <dlfcn.h>
#include <elf.h>

#include "fake.h"

typedef struct header {
  uint32_t magic;
  uint16_t version, bytes;
  uint64_t entries_bytes;
} header;

typedef struct entry {
  uint16_t kind, version;
  uint32_t bytes;
  uint64_t payload_bytes;
  uint32_t compressed_bytes, options, code_version, capability, name_offset, name_bytes;
  uint64_t flags, reserved, plain_bytes;
} entry;

enum { PTX = 1, CUBIN = 2 };
enum { LZ4 = 0x2000, ZSTD = 0x8000, FOR_ARCHITECTURE = 0x100000, FOR_FAMILY = 0x200000 };

static bool runs(const entry *code, unsigned gpu) {
  if (code->kind == CUBIN && setting("CUDA_FORCE_PTX_JIT", 0)) return false;
  if (code->kind == CUBIN && (gpu == 87 || code->capability == 87)) return code->capability == gpu;
  if (code->flags & FOR_ARCHITECTURE) return code->capability == gpu;
  bool same_major = code->capability / 10 == gpu / 10;
  return code->capability <= gpu &&
         (same_major || (code->kind == PTX && !(code->flags & FOR_FAMILY)));
}

static bool is_better(const entry *code, const entry *than) {
  if (code->kind != than->kind) return code->kind == CUBIN;
  if (code->capability != than->capability) return code->capability > than->capability;
  return code->flags & FOR_ARCHITECTURE;
}

static void *function_in(const char *library, const char *name) {
  void *opened = dlopen(library, RTLD_NOW);
  REQUIRE(opened, "the stand-in needs %s to read this fatbin", library);
  return dlsym(opened, name);
}

static void unpack(const entry *code, image *into) {
  const char *payload = (const char *)code + code->bytes;
  size_t size = code->flags & (LZ4 | ZSTD) ? code->plain_bytes : code->payload_bytes, got = size;
  into->code = calloc(1, size + 1);
  into->size = size;
  if (code->flags & ZSTD) {
    size_t (*zstd)(void *, size_t, const void *, size_t) =
        function_in("libzstd.so.1", "ZSTD_decompress");
    got = zstd(into->code, size, payload, code->compressed_bytes);
  } else if (code->flags & LZ4) {
    int (*lz4)(const char *, char *, int, int) = function_in("liblz4.so.1", "LZ4_decompress_safe");
    got = (size_t)lz4(payload, into->code, (int)code->compressed_bytes, (int)size);
  } else {
    memcpy(into->code, payload, size);
  }
  REQUIRE(got == size, "damaged code for %s", into->target);
}

CUresult choose_image(const void *fatbin, int gpu, image *chosen) {
  REQUIRE((uintptr_t)fatbin % 8 == 0, "the fatbin is not aligned to 8 bytes");
  const header *head = fatbin;
  if (head->magic != 0xba55ed50) return CUDA_ERROR_INVALID_IMAGE;
  const entry *best = NULL;
  for (uint64_t at = 0; at < head->entries_bytes;) {
    const entry *code = (const entry *)((const char *)fatbin + head->bytes + at);
    REQUIRE(code->kind == PTX || code->kind == CUBIN, "an entry of kind %d", code->kind);
    if (runs(code, (unsigned)gpu) && (!best || is_better(code, best))) best = code;
    at += code->bytes + code->payload_bytes;
  }
  if (!best) return CUDA_ERROR_NO_BINARY_FOR_GPU;
  if (best->kind == CUBIN && driver_version() < 13000) return CUDA_ERROR_INVALID_IMAGE;
  if (best->flags & ZSTD && driver_version() < 12040) return CUDA_ERROR_INVALID_IMAGE;
  chosen->is_ptx = best->kind == PTX;
  snprintf(chosen->target, sizeof chosen->target, "%s_%u%s", chosen->is_ptx ? "compute" : "sm",
           best->capability,
           best->flags & FOR_ARCHITECTURE ? "a" : best->flags & FOR_FAMILY ? "f" : "");
  unpack(best, chosen);
  return CUDA_SUCCESS;
}

static const Elf64_Shdr *section(const image *cubin, const char *prefix, const char *name) {
  const Elf64_Ehdr *elf = (const Elf64_Ehdr *)cubin->code;
  const Elf64_Shdr *sections = (const Elf64_Shdr *)(cubin->code + elf->e_shoff);
  for (int i = 0; i < elf->e_shnum; i++) {
    const char *title = cubin->code + sections[elf->e_shstrndx].sh_offset + sections[i].sh_name;
    if (strncmp(title, prefix, strlen(prefix)) == 0 && strcmp(title + strlen(prefix), name) == 0)
      return &sections[i];
  }
  return NULL;
}

static bool read_cubin(const image *cubin, const char *name, int gpu, kernel *facts) {
  enum { SIZED = 4, MAX_THREADS = 0x05, PARAMETER = 0x17, RESERVED_SHARED = 1024 };
  const Elf64_Shdr *info = section(cubin, ".nv.info.", name);
  const Elf64_Shdr *shared = section(cubin, ".nv.shared.", name);
  if (!info) return false;
  if (shared && shared->sh_size)
    facts->static_shared = (int)shared->sh_size - (gpu >= 90 ? RESERVED_SHARED : 0);
  const uint32_t *at = (const uint32_t *)(cubin->code + info->sh_offset);
  for (const uint32_t *end = at + info->sh_size / 4; at < end;) {
    unsigned format = *at & 255, attribute = *at >> 8 & 255;
    if (attribute == MAX_THREADS) facts->max_threads = (int)(at[1] * at[2] * at[3]);
    if (attribute == PARAMETER) {
      REQUIRE((at[2] & 0xffff) < MAX_PARAMETERS, "too many parameters");
      facts->parameter_sizes[at[2] & 0xffff] = (int)(at[3] >> 18);
      facts->parameter_count++;
    }
    at += 1 + (format == SIZED ? (*at >> 16) / 4 : 0);
  }
  return true;
}

/* Only the parameters: the rest is known once PTX is compiled. */
static bool read_ptx(const image *ptx, const char *name, kernel *facts) {
  char opening[1024];
  snprintf(opening, sizeof opening, ".entry %s(", name);
  const char *at = strstr(ptx->code, opening);
  if (!at) return false;
  for (const char *end = strchr(at, ')'); (at = strstr(at, ".param")) && at < end;) {
    /* ".param .u64 x" or ".param .align 8 .b8 x[16]" */
    do at = strchr(at + 1, '.');
    while (!strchr("bfsu", at[1]));
    int bytes = atoi(at + 2) / 8;
    at += strcspn(at, "[,)");
    REQUIRE(facts->parameter_count < MAX_PARAMETERS, "too many parameters");
    facts->parameter_sizes[facts->parameter_count++] = bytes * (*at == '[' ? atoi(at + 1) : 1);
  }
  return true;
}

bool read_kernel(const image *image, const char *name, int gpu, kernel *facts) {
  return image->is_ptx ? read_ptx(image, name, facts) : read_cubin(image, name, gpu, facts);
}
