/* What moves a warp's matrices: ldmatrix, stmatrix, movmatrix, wmma.load and wmma.store. The
 * fragments of wmma are opaque, and may differ from a GPU's. */
#include "../core/paths.h"
#include "../instructions/instructions.h"
#include "../instructions/memory.h"
#include "../sanitizer/clocks.h"
#include "../sanitizer/taint.h"
#include "products.h"

enum { ROW = GB_CPU_TILE_ROW, TILE_ALIGNMENT = 32 };

/* Between registers and their bytes, one after another. */
static void move_registers(gb_cpu_warp *warp, const gb_cpu_register *registers, uint32_t count,
                           uint32_t size, gb_cpu_data *data, bool reads) {
  bool is_tainted = gb_cpu_is_tainted(warp);
  if (reads) data->has_states = false;
  if (reads && is_tainted) memset(data->states, GB_CPU_DEFINED, sizeof data->states);
  for (uint32_t at = 0; at < count; at++) {
    uint8_t *bytes = data->bytes + at * GB_CPU_LANES * size,
            *states = data->states + (bytes - data->bytes);
    char *values = warp->registers + registers[at];
    gb_cpu_blend(reads ? (void *)bytes : values, reads ? values : (void *)bytes, GB_CPU_ALL_LANES,
                 size);
    if (reads && is_tainted)
      data->has_states |=
          gb_cpu_register_states(warp, registers[at], GB_CPU_ALL_LANES, size, states, size);
    else if (!reads && (is_tainted || data->has_states))
      gb_cpu_taint(warp, registers[at], GB_CPU_ALL_LANES, size, data->has_states ? states : NULL,
                   size);
  }
}

static void transpose_tiles(gb_cpu_data *data, uint32_t count) {
  for (int plane = 0; plane <= data->has_states; plane++) {
    gb_u16(*tile)[8] = (gb_u16(*)[8])(plane ? data->states : data->bytes);
    for (uint32_t left = count; left--; tile += 8) {
      uint16_t old[8][8];
      memcpy(old, tile, sizeof old);
      for (int row = 0; row < 8; row++)
        _Pragma("GCC unroll 8") for (int column = 0; column < 8; column++) tile[row][column] =
            old[column][row];
    }
  }
}

/* The lanes use each other's addresses, so they are in step before and after. */
static void move_together(gb_cpu_access *access, gb_cpu_data *data) {
  gb_cpu_order_lanes(access->warp, GB_CPU_ALL_LANES);
  gb_cpu_move(access, data);
  gb_cpu_order_lanes(access->warp, GB_CPU_ALL_LANES);
}

/* The first lanes each name a row of one of `count` tiles. */
static void move_rows(gb_cpu_warp *warp, const void *operands, uint32_t lanes) {
  const struct {
    gb_cpu_address address;
    uint32_t writes, transposes, count;
    gb_cpu_register registers[];
  } *op = operands;
  if (!gb_cpu_converge(warp, lanes)) return;
  gb_cpu_access access;
  gb_cpu_data data;
  gb_cpu_begin_access(&access, warp, &op->address,
                      GB_CPU_ALL_LANES >> (GB_CPU_LANES - 8 * op->count), ROW, op->writes);
  if (op->writes) move_registers(warp, op->registers, op->count, 4, &data, true);
  else move_together(&access, &data);
  if (op->transposes) transpose_tiles(&data, op->count);
  if (op->writes) move_together(&access, &data);
  else move_registers(warp, op->registers, op->count, 4, &data, false);
}

static void transpose_register(gb_cpu_warp *warp, const void *operands, uint32_t lanes) {
  const gb_cpu_register *registers = operands; /* to, and from */
  gb_cpu_data data;
  if (!gb_cpu_converge(warp, lanes)) return;
  move_registers(warp, registers + 1, 1, 4, &data, true);
  transpose_tiles(&data, 1);
  move_registers(warp, registers, 1, 4, &data, false);
}

/* A matrix of `rows` by `columns` elements of `size` bytes, of which a lane has `run` in each tile.
 * A fragment of more registers than its share repeats. */
typedef struct fragment {
  gb_cpu_address address;
  gb_cpu_register pitch;
  uint32_t writes, transposes, rows, columns, run, size, count;
  gb_cpu_register registers[];
} fragment;

static void copy_part(gb_cpu_data *to, size_t at, const gb_cpu_data *from, size_t offset,
                      size_t bytes) {
  memcpy(to->bytes + at, from->bytes + offset, bytes);
  if (!from->has_states) return;
  if (!to->has_states) memset(to->states, GB_CPU_DEFINED, sizeof to->states);
  to->has_states = true;
  memcpy(to->states + at, from->states + offset, bytes);
}

/* Between the registers' bytes and the matrix as memory has it, with no gaps. */
static void distribute(const fragment *op, gb_cpu_data *registers, gb_cpu_data *matrix) {
  uint32_t width = op->size == 8 ? 8 : 4, in_register = width / op->size, down = op->rows / 8;
  uint32_t tiles = op->rows * op->columns / (GB_CPU_LANES * op->run);
  for (uint32_t index = 0; index < op->count * in_register; index++) {
    uint32_t tile = index / op->run % tiles;
    for (uint32_t lane = 0; lane < GB_CPU_LANES; lane++) {
      uint32_t row = tile % down * 8 + lane / 4,
               column = (tile / down * 4 + lane % 4) * op->run + index % op->run;
      size_t at =
          (op->transposes ? column * op->rows + row : row * op->columns + column) * op->size;
      size_t own =
          (index / in_register * GB_CPU_LANES + lane) * width + index % in_register * op->size;
      if (op->writes) copy_part(matrix, at, registers, own, op->size);
      else copy_part(registers, own, matrix, at, op->size);
    }
  }
}

static void check_place(const gb_cpu_access *access, const fragment *op) {
  const gb_cpu_warp *warp = access->warp;
  const gb_u32 *pitches = gb_cpu_words(warp, op->pitch);
  const char *name = op->writes ? "wmma.store" : "wmma.load";
  for (uint32_t lane = 1; lane < GB_CPU_LANES; lane++) {
    if (access->addresses[lane] != *access->addresses || pitches[lane] != *pitches)
      gb_cpu_fail(warp, lane, "gave %s another address or stride than lane 0 of its warp did",
                  name);
  }
  /* PTX wants the address aligned to a lane's fragment; CUDA asks no more than 32 of any. */
  uint32_t start =
      op->count * (op->size == 8 ? 8 : 4) >= TILE_ALIGNMENT ? TILE_ALIGNMENT : access->bytes;
  if (*access->addresses % start || *pitches % access->bytes) {
    gb_cpu_fail(warp, 0,
                "gave %s the address 0x%zx and a stride of %u bytes: that is misaligned; they must "
                "be multiples of %u and %u",
                name, (size_t)*access->addresses, *pitches, start, access->bytes);
  }
}

/* It takes eight lines of 16 bytes at a time, as ldmatrix does. */
static void move_fragment(gb_cpu_warp *warp, const void *operands, uint32_t lanes) {
  const fragment *op = operands;
  if (!gb_cpu_converge(warp, lanes)) return;
  uint32_t line = (op->transposes ? op->rows : op->columns) * op->size,
           width = line < ROW ? line : ROW;
  uint32_t across = line / width, parts = op->rows * op->columns * op->size / width;
  gb_cpu_access access;
  gb_cpu_data registers, matrix, data;
  gb_cpu_begin_access(&access, warp, &op->address, GB_CPU_ALL_LANES, width, op->writes);
  check_place(&access, op);
  uint64_t start = *access.addresses, pitch = *gb_cpu_words(warp, op->pitch);
  registers.has_states = matrix.has_states = false;
  if (op->writes) {
    move_registers(warp, op->registers, op->count, op->size == 8 ? 8 : 4, &registers, true);
    distribute(op, &registers, &matrix);
  }
  for (uint32_t first = 0; first < parts; first += GB_CPU_LANES) {
    uint32_t places[GB_CPU_LANES];
    access.lanes = parts - first < GB_CPU_LANES ? (1u << (parts - first)) - 1 : GB_CPU_ALL_LANES;
    data.has_states = false;
    GB_CPU_EACH_LANE(lane, access.lanes) {
      uint32_t at = first + lane, lines = parts / across < 8 ? parts / across : 8;
      uint32_t row = at / lines / across * lines + at % lines, column = at / lines % across * width;
      access.addresses[lane] = start + row * pitch + column;
      places[lane] = row * line + column;
      if (op->writes) copy_part(&data, lane * width, &matrix, places[lane], width);
    }
    move_together(&access, &data);
    GB_CPU_EACH_LANE(lane, op->writes ? 0 : access.lanes)
      copy_part(&matrix, places[lane], &data, lane * width, width);
  }
  if (op->writes) return;
  distribute(op, &registers, &matrix);
  move_registers(warp, op->registers, op->count, op->size == 8 ? 8 : 4, &registers, false);
}

const gb_cpu_operation gb_cpu_matrix_move_actions[] = {
    GB_CPU_ACTS(move_rows), GB_CPU_ACTS(transpose_register), GB_CPU_ACTS(move_fragment), {0}};
