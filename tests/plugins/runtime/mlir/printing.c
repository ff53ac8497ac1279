#include <math.h>

#include "scenario.h"

void printI64(int64_t), printU64(uint64_t), printF32(float), printF64(double);
void printF16(uint32_t), printBF16(uint32_t), printApFloat(int32_t, uint64_t);
void printOpen(void), printClose(void), printComma(void), printNewline(void);
void printString(const char *);

static void scalars(void) {
  printOpen();
  printI64(INT64_MIN);
  printComma();
  printU64(UINT64_MAX);
  printClose();
  printString(" 100%s");
  printNewline();
  const double reals[] = {1.5, 1e-7, 123456789, -0.0, INFINITY, -INFINITY, NAN, -NAN};
  for (int i = 0; i < 8; i++)
    printF32((float)reals[i]), printComma(), printF64(reals[i]), printNewline();
  printF16(0xdead3555), printComma(), printF16(1), printComma(), printBF16(0xdeadc049);
}

/* For each format, its largest value, its least above 0, and the sign bit alone. */
static void small_floats(void) {
  const int formats[][3] = {{7, 0x7b, 0x80},  {8, 0x7f, 0x80},  {9, 0x77, 0x80},
                            {10, 0x7e, 0x80}, {11, 0x7f, 0x80}, {12, 0x7f, 0x80},
                            {13, 0x6f, 0x80}, {15, 0xfe, 0x80}, {16, 0x1f, 0x20},
                            {17, 0x1f, 0x20}, {18, 0x7, 0x8}};
  for (size_t i = 0; i < sizeof formats / sizeof *formats; i++) {
    printApFloat(formats[i][0], (uint64_t)formats[i][1]), printComma();
    printApFloat(formats[i][0], 1), printComma();
    printApFloat(formats[i][0], (uint64_t)formats[i][2]), printNewline();
  }
}

typedef void unranked(int64_t rank, int64_t *memref);
unranked printMemrefI8, printMemrefI16, printMemrefI32, printMemrefI64, printMemrefInd;
unranked printMemrefF16, printMemrefBF16, printMemrefF32, printMemrefF64, printMemrefC32;
unranked printMemrefC64, printMemrefShapeF32;
void _mlir_ciface_printMemrefI32(gb_unranked *), _mlir_ciface_printMemref0dF32(int64_t *);
void printMemref2dF32(void *, void *, int64_t, int64_t, int64_t, int64_t, int64_t);

static int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};

static void layouts(void) {
  float reals[] = {0.5f, 1, 2, 3};
  printMemrefI32(0, MEMREF(numbers, 7));
  printMemrefI32(1, MEMREF(numbers, 11, 3, -2));
  printMemrefI32(2, MEMREF(numbers, 0, 2, 0, 1, 1));
  _mlir_ciface_printMemrefI32(&(gb_unranked){3, (gb_memref *)MEMREF(numbers, 0, 2, 2, 3, 6, 3, 1)});
  printMemref2dF32(reals, reals, 0, 2, 2, 1, 2);
  _mlir_ciface_printMemref0dF32(MEMREF(reals, 0));
  printMemrefShapeF32(1, MEMREF(reals, 0, 4, 1));
}

#define PRINT_TWO(suffix, type, ...)                                                               \
  printMemref##suffix(1, MEMREF(((type[]){__VA_ARGS__}), 0, 2, 1))

static void elements(void) {
  PRINT_TWO(I8, int8_t, 65, 66);
  PRINT_TWO(I16, int16_t, -1, 2);
  PRINT_TWO(I64, int64_t, -1, 1LL << 40);
  PRINT_TWO(Ind, int64_t, -1, 2);
  PRINT_TWO(F16, uint16_t, 0x3c00, 0xfc00);
  PRINT_TWO(BF16, uint16_t, 0x3f80, 0x7fc0);
  PRINT_TWO(F32, float, 1.23f, 1e10f);
  PRINT_TWO(F64, double, 0.1, 1e100);
  PRINT_TWO(C32, float, 1, -2, 3.5f, 4);
  PRINT_TWO(C64, double, 1, -2, 3.5, 4);
}

static void after_a_copy(void) {
  int32_t host[2] = {0};
  void *device = gb_allocate(GB_CALL_QUEUE, 0, 4, 1, &(int64_t){2});
  gb_fill(GB_CALL_QUEUE, 4, 1, MEMREF(device, 0, 2, 1, 42));
  gb_copy(GB_CALL_QUEUE, 4, 1, MEMREF(host, 0, 2, 1, (int64_t)device, (int64_t)device, 0, 2, 1));
  printMemrefI32(1, MEMREF(host, 0, 2, 1));
  gb_free(GB_CALL_QUEUE, 4, 1, MEMREF(device, 0, 2, 1));
}

static void device_memory(void) {
  void *device = gb_allocate(GB_CALL_QUEUE, 0, 4, 1, &(int64_t){2});
  printMemrefF32(1, MEMREF(device, 0, 2, 1));
}

void fillResource1DInt8(void *, void *, int64_t, int64_t, int64_t, int8_t);
void _mlir_ciface_fillResource3DFloat(int64_t *, float);
void memrefCopy(int64_t size, gb_unranked *from, gb_unranked *to);

static void filling_and_copying(void) {
  char text[] = "......";
  fillResource1DInt8(text, text, 1, 3, 2, 'x');
  CHECK(strcmp(text, ".x.x.x") == 0);
  float cube[12] = {0};
  _mlir_ciface_fillResource3DFloat(MEMREF(cube, 1, 2, 2, 2, 6, 3, 1), 2.5f);
  for (int i = 0; i < 12; i++) CHECK(cube[i] == (i % 3 ? 2.5f : 0));
  int32_t transposed[4];
  memrefCopy(4, &(gb_unranked){2, (gb_memref *)MEMREF(numbers, 1, 2, 2, 4, 1)},
             &(gb_unranked){2, (gb_memref *)MEMREF(transposed, 0, 2, 2, 1, 2)});
  CHECK(memcmp(transposed, (int32_t[]){1, 5, 2, 6}, sizeof transposed) == 0);
}

int64_t verifyMemRefF32(int64_t rank, int64_t *actual, int64_t *expected);
int64_t verifyMemRefI32(int64_t rank, int64_t *actual, int64_t other_rank, int64_t *expected);

static void verifying(void) {
  float actual[] = {1.0000005f, 1.00002f, NAN}, expected[] = {1, 1, NAN};
  CHECK(verifyMemRefF32(1, MEMREF(actual, 0, 3, 1), MEMREF(expected, 0, 3, 1)) == 2);
  CHECK(verifyMemRefI32(1, MEMREF(numbers, 0, 9, 1), 1, MEMREF(numbers, 0, 9, 1)) == 0);
  CHECK(verifyMemRefI32(1, MEMREF(numbers, 0, 9, 1), 0, MEMREF(numbers, 0)) == -1);
}

double rtclock(void);
int64_t nanoTime(void);

/* Our definition of this name gives way, and those beside it stay. */
void printFlops(double flops) { printf("mine %g\n", flops); }

static void clocks(void) {
  double before = rtclock(), between = (double)nanoTime() / 1e9;
  CHECK(before > 0 && before <= between && between <= rtclock());
  printFlops(2);
}

const scenario scenarios[] = {
    SCENARIO(scalars),       SCENARIO(small_floats),        SCENARIO(layouts),
    SCENARIO(elements),      SCENARIO(after_a_copy),        SCENARIO(verifying),
    SCENARIO(device_memory), SCENARIO(filling_and_copying), SCENARIO(clocks),
    {0},
};
