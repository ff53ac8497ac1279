/* Holds a GPU's driver to driver.h: `PROGRAM BLOB SCENARIO...`, with its BLOB_TARGET set. */
#include "rig.h"

static const gb_memory kinds[] = {GB_MEMORY_HOST, GB_MEMORY_DEVICE, GB_MEMORY_SHARED,
                                  GB_MEMORY_PINNED};

static void describe(void) {
  int count;
  must(DRIVER.count(&count, &error));
  gb_device_info *info = &the.info;
  printf("%d|%s|%s|%ld %ld %ld|%ld %ld %ld|%ld|%ld|%ld\n", count, info->model, info->target,
         info->max_grid[0], info->max_grid[1], info->max_grid[2], info->max_block[0],
         info->max_block[1], info->max_block[2], info->max_threads, info->max_shared,
         info->max_cluster);
}

static void allocation(void) {
  for (int i = 1; i < 4; i++) {
    for (int repeat = 0; repeat < 2; repeat++) {
      char *data = allocate(kinds[i], 1), padding[256] = {[255] = 7}, back[256];
      CHECK((uintptr_t)data % 256 == 0);
      copy(data, padding, sizeof padding);
      copy(back, data, sizeof back);
      CHECK(back[255] == 7 && (kinds[i] == GB_MEMORY_DEVICE || data[255] == 7));
    }
  }
}

static void location(void) {
  static char host[64];
  CHECK(DRIVER.locate(the.device, host) == GB_MEMORY_HOST);
  CHECK(DRIVER.locate(the.device, NULL) == GB_MEMORY_HOST);
  for (int i = 1; i < 4; i++)
    CHECK(DRIVER.locate(the.device, (char *)allocate(kinds[i], 1000) + 999) == kinds[i]);
}

static void too_much(void) { allocate(GB_MEMORY_DEVICE, (size_t)1 << 46); }
static void all_there_is(void) { allocate(GB_MEMORY_DEVICE, SIZE_MAX); }

enum { ROWS = 5, WIDTH = 12, AREA = 256 };

static void copies(void) {
  static char host[2][AREA];
  char *sources[4] = {host[0]}, *targets[4] = {host[1]}, numbers[AREA], zeros[AREA] = {0};
  for (int i = 0; i < AREA; i++) numbers[i] = (char)i;
  for (int i = 1; i < 4; i++) {
    sources[i] = allocate(kinds[i], AREA);
    targets[i] = allocate(kinds[i], AREA);
  }
  const size_t pitches[][2] = {{WIDTH, WIDTH}, {WIDTH, 13}, {37, WIDTH}, {17, 43}};
  for (int i = 0; i < 4 * 4 * 4; i++) {
    char *to = targets[i % 4], *from = sources[i / 4 % 4], back[AREA], expected[AREA] = {0};
    size_t to_pitch = pitches[i / 16][0], from_pitch = pitches[i / 16][1];
    copy(from, numbers, AREA);
    copy(to, zeros, AREA);
    DO(copy, the.stream, &(gb_transfer){to + 1, from + 3, to_pitch, from_pitch, WIDTH, ROWS});
    copy(back, to, AREA);
    for (int row = 0; row < ROWS; row++)
      memcpy(expected + 1 + row * to_pitch, numbers + 3 + row * from_pitch, WIDTH);
    CHECK(memcmp(back, expected, AREA) == 0);
  }
}

static void fills(void) {
  const char pattern[] = {1, 2, 3, 4}, zeros[AREA] = {0};
  for (int i = 1; i < 4; i++) {
    char *to = allocate(kinds[i], AREA);
    for (size_t size = 1; size <= 4; size *= 2) {
      for (size_t pitch = WIDTH; pitch <= WIDTH + size; pitch += size) {
        char back[AREA], expected[AREA] = {0};
        copy(to, zeros, AREA);
        DO(fill, the.stream, &(gb_transfer){to + size, pattern, pitch, 0, WIDTH, ROWS}, size);
        copy(back, to, AREA);
        for (size_t at = 0; at < ROWS * WIDTH; at++)
          expected[size + at / WIDTH * pitch + at % WIDTH] = pattern[at % size];
        CHECK(memcmp(back, expected, AREA) == 0);
      }
    }
  }
}

static void far_rows(void) {
  const size_t pitch = ((size_t)1 << 31) + 4;
  char *device = allocate(GB_MEMORY_DEVICE, pitch + 8), back[16];
  DO(copy, the.stream, &(gb_transfer){device, "abcdefghABCDEFGH", pitch, 8, 8, 2});
  DO(fill, the.stream, &(gb_transfer){device + 2, "xy", pitch, 0, 4, 2}, 2);
  DO(copy, the.stream, &(gb_transfer){back, device, 8, pitch, 8, 2});
  DO(stream_finish, the.stream);
  CHECK(memcmp(back, "abxyxyghABxyxyGH", 16) == 0);
}

/* A column of a matrix with more rows than a grid has blocks along y. */
static void many_rows(void) {
  enum { MANY = 200000 };
  static char back[2 * MANY];
  char *matrix = allocate(GB_MEMORY_DEVICE, 3 * MANY);
  char *column = allocate(GB_MEMORY_DEVICE, MANY);
  DO(fill, the.stream, &(gb_transfer){matrix, "x", 3, 0, 1, MANY}, 1);
  DO(copy, the.stream, &(gb_transfer){column, matrix, 1, 3, 1, MANY});
  DO(copy, the.stream, &(gb_transfer){back, column, 2, 1, 1, MANY});
  DO(stream_finish, the.stream);
  for (int i = 0; i < 2 * MANY; i++) CHECK(back[i] == (i % 2 ? 0 : 'x'));
}

static void pinning(void) {
  static _Alignas(64) char neighbours[3][16];
  for (int i = 0; i < 2; i++) {
    char *mapped = pin(neighbours[i], 16);
    DO(fill, the.stream, &(gb_transfer){mapped, "ab" + i, 0, 0, 16, 1}, 1);
    DO(stream_finish, the.stream);
    CHECK(neighbours[i][15] == "ab"[i]);
  }
}

static void pinned_location(void) {
  static _Alignas(64) char neighbours[3][16];
  gb_memory kind =
      pin(neighbours[1], 16) == neighbours[1] ? GB_MEMORY_PINNED : GB_MEMORY_REGISTERED;
  CHECK(DRIVER.locate(the.device, &neighbours[1][15]) == kind);
  CHECK(DRIVER.locate(the.device, &neighbours[0][15]) == GB_MEMORY_HOST);
  CHECK(DRIVER.locate(the.device, &neighbours[2][0]) == GB_MEMORY_HOST);
}

static void pinning_a_constant(void) {
  static const char constant[] = "constant";
  char back[sizeof constant];
  copy(back, pin(constant, sizeof constant), sizeof constant);
  CHECK(strcmp(back, constant) == 0);
}

static void events(void) {
  char *device = allocate(GB_MEMORY_DEVICE, 4), *seen = allocate(GB_MEMORY_PINNED, 4);
  DO(fill, the.stream, &(gb_transfer){device, "done", 0, 0, 4, 1}, 4);
  DO(event_record, the.event, the.stream);
  DO(event_wait, the.event, the.other_stream);
  DO(copy, the.other_stream, &(gb_transfer){seen, device, 0, 0, 4, 1});
  DO(event_record, the.event, the.other_stream);
  DO(event_finish, the.event);
  CHECK(memcmp(seen, "done", 4) == 0);
}

static void default_stream(void) {
  void *device;
  char back[4];
  DO(allocate, NULL, GB_MEMORY_DEVICE, 4, &device);
  DO(fill, NULL, &(gb_transfer){device, "null", 0, 0, 4, 1}, 4);
  DO(copy, NULL, &(gb_transfer){back, device, 0, 0, 4, 1});
  DO(release, NULL, GB_MEMORY_DEVICE, device);
  DO(stream_finish, NULL);
  CHECK(memcmp(back, "null", 4) == 0);
}

static void callers_memory(void) {
  void *owned[4];
  for (int i = 1; i < 4; i++) {
    DO(allocate, the.stream, kinds[i], 5, &owned[i]);
    copy(owned[i], "kept", 5);
  }
  close_rig();
  CHECK(strcmp(owned[2], "kept") == 0 && strcmp(owned[3], "kept") == 0);
  open_rig(0);
  for (int i = 1; i < 4; i++) {
    char back[5];
    copy(back, owned[i], 5);
    CHECK(strcmp(back, "kept") == 0);
    DO(release, the.stream, kinds[i], owned[i]);
  }
}

static void reopening(void) {
  close_rig();
  open_rig(0);
  events();
}

static void second_device(void) {
  void *data = allocate(GB_MEMORY_DEVICE, 8), *second;
  DO(stream_finish, the.stream);
  char passed = 0;
  DO(copy, NULL, &(gb_transfer){&passed, "y", 0, 0, 1, 1});
  must(DRIVER.open(1, &second, &error));
  must(DRIVER.enter(second, &error));
  CHECK(DRIVER.locate(second, data) == GB_MEMORY_OTHER_DEVICE);
  must(DRIVER.finish_owner(second, data, &error));
  CHECK(passed == 'y');
  /* From the host to the first device's memory, to the second's, back, and to the host. */
  char back[6] = ".....";
  void *own;
  must(DRIVER.allocate(second, NULL, GB_MEMORY_DEVICE, 8, &own, &error));
  gb_transfer steps[] = {{data, "abcd", 3, 2, 2, 2},
                         {own, data, 4, 3, 2, 2},
                         {data, own, 2, 4, 2, 2},
                         {back, data, 3, 2, 2, 2}};
  for (int step = 0; step < 4; step++) must(DRIVER.copy(second, NULL, &steps[step], &error));
  must(DRIVER.release(second, NULL, GB_MEMORY_DEVICE, own, &error));
  must(DRIVER.stream_finish(second, NULL, &error));
  CHECK(strcmp(back, "ab.cd") == 0);
  DRIVER.leave(second);
  DRIVER.close(second);
}

static const scenario scenarios[] = {
    SCENARIO(describe),           SCENARIO(allocation),         SCENARIO(location),
    SCENARIO(too_much),           SCENARIO(all_there_is),       SCENARIO(copies),
    SCENARIO(fills),              SCENARIO(far_rows),           SCENARIO(many_rows),
    SCENARIO(pinning),            SCENARIO(pinned_location),    SCENARIO(pinning_a_constant),
    SCENARIO(events),             SCENARIO(default_stream),     SCENARIO(callers_memory),
    SCENARIO(reopening),          SCENARIO(second_device),      {0},
};

static const scenario *named(const scenario *list, const char *name) {
  while (list->name && strcmp(list->name, name) != 0) list++;
  return list->name ? list : NULL;
}

int main(int count, char **arguments) {
  static uint64_t blob[1 << 16];
  FILE *file = fopen(arguments[1], "rb");
  the.blob = (gb_blob){blob, fread(blob, 1, sizeof blob, file), getenv("BLOB_TARGET")};
  fclose(file);
  for (int i = 2; i < count; i++) {
    const scenario *chosen = named(scenarios, arguments[i]);
    if (!chosen) chosen = named(vendors_scenarios, arguments[i]);
    CHECK(chosen);
    open_rig(0);
    chosen->run();
    close_rig();
  }
  return 0;
}
