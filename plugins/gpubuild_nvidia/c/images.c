/* CUDA's rules for which code runs on which GPU, and that code alone out of a fatbin. */
#include <stdlib.h>
#include <string.h>

#include "device.h"

/* In rising order of what the code may use, and so of preference. */
typedef enum features { PORTABLE, FAMILY, ARCHITECTURE } features;

typedef struct target {
  bool is_cubin;
  int version; /* 10 * major + minor */
  features features;
} target;

enum { VERSION_LIMIT = 1000 };

static bool parse(const char *text, target *parsed) {
  *parsed = (target){.is_cubin = strncmp(text, "sm_", 3) == 0};
  if (!parsed->is_cubin && strncmp(text, "compute_", 8) != 0) return false;
  for (text = strchr(text, '_') + 1; *text >= '0' && *text <= '9'; text++) {
    parsed->version = parsed->version * 10 + (*text - '0');
    if (parsed->version >= VERSION_LIMIT) return false;
  }
  if (*text == 'a' || *text == 'f') parsed->features = *text++ == 'a' ? ARCHITECTURE : FAMILY;
  return parsed->version >= 10 && !*text;
}

/* These share a major version with other chips, but no machine code. */
static bool is_tegra(int version) { return version == 87 || version == 88; }

/* A GPU whose own target is PTX takes nothing else. */
static bool runs(target code, target gpu) {
  if (code.is_cubin && !gpu.is_cubin) return false;
  if (code.version == gpu.version) return true;
  if (code.features == ARCHITECTURE || code.version > gpu.version) return false;
  if (code.is_cubin && (is_tegra(code.version) || is_tegra(gpu.version))) return false;
  bool crosses_majors = !code.is_cubin && code.features == PORTABLE;
  return crosses_majors || code.version / 10 == gpu.version / 10;
}

/* The oldest driver that reads the PTX for a target, where that is newer than the chip's first.
 * chips.py has each target's version of PTX: 8.8 came with CUDA 12.9, and 9.0 with 13. */
static int oldest_driver(target code) {
  if (code.version == 88 || code.version == 110) return 13000;
  return code.features == FAMILY || code.version == 103 || code.version == 121 ? 12090 : 0;
}

/* Any cubin that runs comes before PTX, and of each kind the newest. */
int gb_cuda_fit(const gb_device_info *info, const char *name) {
  target gpu, code;
  if (!parse(info->target, &gpu) || !parse(name, &code) || !runs(code, gpu)) return 0;
  if (gb_cuda.version && gb_cuda.version < oldest_driver(code)) return 0;
  return (code.is_cubin * VERSION_LIMIT + code.version) * (ARCHITECTURE + 1) + (int)code.features;
}

/* As nvFatbin writes them: a header, and for each image an entry and a payload. */
typedef struct header {
  uint32_t magic;
  uint16_t version, bytes;
  uint64_t entries_bytes;
} header;

typedef struct entry {
  uint16_t kind, version;
  uint32_t bytes;
  uint64_t payload_bytes;
  uint32_t unused[3], capability, name[2];
  uint64_t flags;
} entry;

enum { CUBIN = 2, HOPPER = 90, FOR_ARCHITECTURE = 0x100000, FOR_FAMILY = 0x200000 };

static bool is_for(const entry *image, target wanted) {
  features has = image->flags & FOR_ARCHITECTURE ? ARCHITECTURE
                 : image->flags & FOR_FAMILY     ? FAMILY
                                                 : PORTABLE;
  /* No other chip runs sm_90's cubins, so a build may have put one for sm_90a in their place. */
  bool stands_in = wanted.is_cubin && wanted.version == HOPPER && has > wanted.features;
  return (image->kind == CUBIN) == wanted.is_cubin && (int)image->capability == wanted.version &&
         (has == wanted.features || stands_in);
}

gb_status gb_cuda_single_image(const gb_blob *blob, void **fatbin, gb_error *error) {
  const header *all = blob->data;
  const char *at = (const char *)all + all->bytes, *end = at + all->entries_bytes;
  target wanted;
  for (size_t bytes; parse(blob->target, &wanted) && at < end; at += bytes) {
    const entry *image = (const entry *)at;
    bytes = image->bytes + image->payload_bytes;
    if (!is_for(image, wanted)) continue;
    header *single = *fatbin = malloc(all->bytes + bytes);
    if (!single) return gb_cuda_no_host_memory(error);
    memcpy(single, all, all->bytes);
    memcpy((char *)single + all->bytes, image, bytes);
    single->entries_bytes = bytes;
    return GB_OK;
  }
  return gb_error_set(error, GB_DEVICE_ERROR, "the fatbin has no image for %s", blob->target);
}
