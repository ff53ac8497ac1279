/* The element types in the names of MLIR's memref functions, and how they read and print. */
#pragma once

#include <stdio.h>

#include "names.h"

/* X(suffix, bytes) */
#define GB_EACH_ELEMENT(X)                                                                         \
  X(I8, 1) X(I16, 2) X(I32, 4) X(I64, 8) X(Ind, 8)                                                 \
  X(F16, 2) X(BF16, 2) X(F32, 4) X(F64, 8) X(C32, 8) X(C64, 16)

#define GB_ELEMENT_NAME(suffix, bytes) GB_ELEMENT_##suffix,
typedef enum gb_element { GB_EACH_ELEMENT(GB_ELEMENT_NAME) } gb_element;

int64_t gb_element_size(gb_element type);

/* The value of a floating-point element. A complex one has parts 0 and 1. */
double gb_element_real(gb_element type, const char *element, int part);

void gb_element_print(FILE *out, gb_element type, const char *element);

/* Prints the address, rank, offset, sizes and strides. */
void gb_layout_print(FILE *out, const gb_unranked *array);

/* Readies the memref for the host's `access`, and returns its first element. */
char *gb_elements_of(const gb_unranked *array, int64_t size, int32_t access);
