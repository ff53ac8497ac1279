/* The host memory behind allocations. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../host/checks.h"
#include "memory.h"

/* Filling a large allocation would commit pages that the program may never touch. It is tiled with
 * copy-on-write views of one filled file instead. */
enum { LARGE = 128 << 20, TILE = 16 << 20 };

void gb_cpu_poison(void *data, size_t bytes) {
  if (!(gb_cpu_checks() & GB_CPU_UNINITIALIZED)) {
    memset(data, 0xFF, bytes);
    return;
  }
  const uint32_t word = GB_CPU_UNWRITTEN_WORD;
  for (size_t at = 0; at < bytes / 4; at++) memcpy((char *)data + 4 * at, &word, 4);
  memcpy((char *)data + bytes / 4 * 4, &word, bytes % 4);
}

static size_t whole_tiles(size_t bytes) { return (bytes + TILE - 1) / TILE * TILE; }

static bool fill_file(int file) {
  if (ftruncate(file, TILE) != 0) return false;
  void *view = mmap(NULL, TILE, PROT_WRITE, MAP_SHARED, file, 0);
  if (view == MAP_FAILED) return false;
  gb_cpu_poison(view, TILE);
  munmap(view, TILE);
  return true;
}

static char *map_tiles(int file, size_t bytes) {
  int flags = MAP_PRIVATE | MAP_NORESERVE;
  char *data = mmap(NULL, bytes, PROT_NONE, flags | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED) return NULL;
  for (size_t at = 0; at < bytes; at += TILE) {
    if (mmap(data + at, TILE, PROT_READ | PROT_WRITE, flags | MAP_FIXED, file, 0) == MAP_FAILED) {
      munmap(data, bytes);
      return NULL;
    }
  }
  return data;
}

char *gb_cpu_storage_take(size_t bytes) {
  if (bytes < LARGE) {
    void *data;
    if (posix_memalign(&data, 256, bytes) != 0) return NULL;
    gb_cpu_poison(data, bytes);
    return data;
  }
  int file = memfd_create("gpubuild-poison", MFD_CLOEXEC);
  if (file < 0) return NULL;
  char *data = fill_file(file) ? map_tiles(file, whole_tiles(bytes)) : NULL;
  close(file);
  return data;
}

void gb_cpu_storage_give(char *data, size_t bytes) {
  if (bytes < LARGE) {
    free(data);
  } else {
    munmap(data, whole_tiles(bytes));
  }
}
