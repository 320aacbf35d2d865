// Reductions in the elements' own types, by other means than those that make the payloads.
#include <math.h>

#include "tests/gpu_double/double.h"

typedef union {
    uint64_t whole;
    float single;
    double twice;
} Element;

size_t size_of_type(ncclDataType_t type) {
    return (const size_t[]){1, 1, 4, 4, 8, 8, 2, 4, 8, 2}[type];
}

// Payloads are never negative.
static double value_of(Element element, ncclDataType_t type) {
    switch (type) {
    case ncclFloat64:
        return element.twice;
    case ncclFloat32:
        return element.single;
    case ncclBfloat16:
        return (Element){.whole = element.whole << 16}.single;
    case ncclFloat16:
        return element.whole ? ldexp(1 + (double)(element.whole % 1024) / 1024, (int)(element.whole / 1024) - 15) : 0;
    default:
        return (double)element.whole;
    }
}

static Element element_of(double value, ncclDataType_t type) {
    Element element = {0};
    int exponent = 0;
    double fraction = frexp(value, &exponent);
    if (type == ncclFloat64) {
        element.twice = value;
    } else if (type == ncclFloat32 || type == ncclBfloat16) {
        element.single = (float)value;
        element.whole >>= type == ncclBfloat16 ? 16 : 0;
    } else if (type == ncclFloat16) {
        element.whole = value ? (uint64_t)(exponent + 14) * 1024 + (uint64_t)((2 * fraction - 1) * 1024) : 0;
    } else {
        element.whole = (uint64_t)fmin(value, 0x1p63);
    }
    return element;
}

void reduce_parts(const char *input, int parts, size_t count, ncclDataType_t type, ncclRedOp_t op, char *output) {
    size_t size = size_of_type(type);
    for (size_t i = 0; i < count; i++) {
        double result = 0;
        for (int part = 0; part < parts; part++) {
            Element element = {0};
            memcpy(&element, input + (part * count + i) * size, size);
            double value = value_of(element, type);
            const double results[] = {[ncclSum] = result + value,
                                      [ncclProd] = result * value,
                                      [ncclMax] = fmax(result, value),
                                      [ncclMin] = fmin(result, value)};
            result = part ? results[op] : value;
        }
        Element element = element_of(result, type);
        memcpy(output + i * size, &element, size);
    }
}
