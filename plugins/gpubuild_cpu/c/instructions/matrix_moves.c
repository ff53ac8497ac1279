/* The operations that move a warp's matrices to and from memory. */
#include <string.h>

#include "matrix.h"

enum { ROW_BYTES = 16, TILE_ALIGNMENT = 32 };

void gb_cpu_require_shared(const char *name, const void *address, uint32_t bytes, uint32_t writes) {
  const gb_cpu_thread *thread = gb_cpu_running();
  const gb_cpu_registers *block = thread->context.registers;
  intptr_t offset = (intptr_t)((uintptr_t)address - (uintptr_t)block->shared);
  if (!gb_cpu_lies_in((uintptr_t)offset, bytes, 0, block->total_smem_size)) {
    gb_cpu_fail(thread, "%s %s %u bytes out of bounds, at offset %lld of %u bytes of shared memory",
                name, writes ? "wrote" : "read", bytes, (long long)offset, block->total_smem_size);
  }
  if (offset % bytes) {
    gb_cpu_fail(thread,
                "gave %s the offset %lld in shared memory: it is misaligned; it must be a multiple "
                "of %u",
                name, (long long)offset, bytes);
  }
}

static void move(void *memory, void *registers, size_t bytes, bool writes) {
  memcpy(writes ? memory : registers, writes ? registers : memory, bytes);
}

typedef struct rows {
  char *row;
  char *registers;
  uint32_t count;
  bool transposes, writes;
} rows;

static void move_rows(gb_cpu_thread *const *lanes) {
  const rows *all[GB_CPU_LANES];
  for (uint32_t lane = 0; lane < GB_CPU_LANES; lane++) all[lane] = gb_cpu_operands(lanes[lane]);
  const rows op = *all[0];
  for (uint32_t matrix = 0; matrix < op.count; matrix++) {
    const rows *const *given = &all[8 * matrix];
    for (uint32_t lane = 0; lane < GB_CPU_LANES; lane++) {
      char *pair = all[lane]->registers + 4 * matrix;
      if (op.transposes) {
        move(given[lane % 4 * 2]->row + lane / 4 * 2, pair, 2, op.writes);
        move(given[lane % 4 * 2 + 1]->row + lane / 4 * 2, pair + 2, 2, op.writes);
      } else {
        move(given[lane / 4]->row + lane % 4 * 4, pair, 4, op.writes);
      }
    }
  }
}

void gb_cpu_move_rows(uint32_t site, void *row, uint32_t *registers, uint32_t count,
                      uint32_t transposes, uint32_t writes) {
  const char *name = writes ? "stmatrix" : "ldmatrix";
  if (gb_cpu_self()->index % GB_CPU_LANES < 8 * count) {
    gb_cpu_require_shared(name, row, ROW_BYTES, writes);
  }
  gb_cpu_rendezvous(name, site, move_rows,
                    &(rows){row, (char *)registers, count, transposes, writes});
}

typedef struct place {
  const char *name, *matrix;
  uint32_t stride;
} place;

static void require_one_place(gb_cpu_thread *const *lanes) {
  const place *first = gb_cpu_operands(lanes[0]);
  for (uint32_t lane = 1; lane < GB_CPU_LANES; lane++) {
    const place *other = gb_cpu_operands(lanes[lane]);
    if (other->matrix == first->matrix && other->stride == first->stride) continue;
    gb_cpu_fail(lanes[lane], "gave %s another address or stride than lane 0 of its warp did",
                first->name);
  }
}

void gb_cpu_move_fragment(uint32_t site, char *matrix, uint32_t stride, char *fragment,
                          uint32_t bytes, uint32_t rows, uint32_t columns, uint32_t run,
                          uint32_t size, uint32_t transposes, uint32_t writes) {
  const char *name = writes ? "wmma.store" : "wmma.load";
  gb_cpu_rendezvous(name, site, require_one_place, &(place){name, matrix, stride});
  const gb_cpu_thread *thread = gb_cpu_running();
  size_t lines = transposes ? columns : rows, line = (transposes ? rows : columns) * size;
  size_t pitch = (size_t)stride * size, alignment = line < ROW_BYTES ? line : ROW_BYTES;
  /* PTX wants the address aligned to a lane's fragment; CUDA asks no more than 32 of any. */
  size_t start = bytes >= TILE_ALIGNMENT ? TILE_ALIGNMENT : alignment;
  if ((uintptr_t)matrix % start || pitch % alignment) {
    gb_cpu_fail(thread,
                "gave %s the address %p and a stride of %zu bytes: that is misaligned; they must "
                "be multiples of %zu and %zu",
                name, (void *)matrix, pitch, start, alignment);
  }
  uintptr_t shift = gb_cpu_reach(matrix, (lines - 1) * pitch + line, writes);
  gb_cpu_fragment_layout layout = {rows, columns, run};
  size_t down = transposes ? size : pitch, across = transposes ? pitch : size;
  uint32_t lane = thread->context.index % GB_CPU_LANES, tiles = gb_cpu_tile_count(layout);
  for (uint32_t tile = 0; tile < bytes / (run * size); tile++) {
    uintptr_t at = (uintptr_t)matrix + gb_cpu_run_at(layout, lane, tile % tiles, down, across);
    for (uint32_t element = 0; element < run; element++, at += across, fragment += size) {
      move((void *)(at + shift), fragment, size, writes);
    }
  }
}
