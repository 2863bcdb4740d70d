#include "data/arrays/numbers.h"

#include <math.h>

uint64_t load_bits(const void *bytes, int size, bool big_endian) {
    uint64_t bits = 0;
    for (int i = 0; i < size; i++)
        bits = bits << 8 | ((const uint8_t *)bytes)[big_endian ? i : size - 1 - i];
    return bits;
}

static double half_from_bits(uint64_t bits) {
    int exponent = (int)(bits >> 10 & 31), fraction = (int)(bits & 1023);
    double magnitude = exponent == 31  ? (fraction ? NAN : INFINITY)
                       : exponent == 0 ? ldexp(fraction, -24)
                                       : ldexp(fraction + 1024, exponent - 25);
    return bits >> 15 & 1 ? -magnitude : magnitude;
}

static double float_from_bits(int size, uint64_t bits) {
    union {
        uint64_t bits;
        float as_float;
        double as_double;
    } number = {bits};
    return size == 2 ? half_from_bits(bits) : size == 4 ? number.as_float : number.as_double;
}

// Past 2^53 a double would round, and rounding twice can miss the nearest float.
static double whole_number(uint64_t magnitude) {
    return magnitude >> 53 ? (double)(float)magnitude : (double)magnitude;
}

double number_from_bits(NumberType type, uint64_t bits) {
    if (type.kind == 'f')
        return float_from_bits(type.size, bits);
    if (type.kind == 'b')
        return bits != 0;
    uint64_t sign = UINT64_C(1) << (8 * type.size - 1);
    return type.kind == 'i' && bits & sign ? -whole_number(2 * sign - bits) : whole_number(bits);
}

void store_number(NumberType type, void *cells, int64_t index, double value) {
    if (type.size == 1)
        ((uint8_t *)cells)[index] = value >= 0 && value <= UINT8_MAX ? (uint8_t)value : 0;
    else if (type.size == 4)
        ((float *)cells)[index] = (float)value;
    else
        ((double *)cells)[index] = value;
}
