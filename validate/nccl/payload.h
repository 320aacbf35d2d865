// What buffers hold in a checked pass. It is compiled for the GPU too.
//
// Each element is a small whole number that depends on the operation's stamp, on who sends it to whom, and on its
// place. In a reduction one member gives that number and the others a neutral one, so the result is exact in any type.
#ifndef LOCKSTEP_VALIDATE_NCCL_PAYLOAD_H
#define LOCKSTEP_VALIDATE_NCCL_PAYLOAD_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __CUDACC__
#define PAYLOAD_FUNCTION static __host__ __device__ inline
#else
#define PAYLOAD_FUNCTION static inline
#endif

typedef struct {
    int bytes;
    int mantissa; // Its bits, or 0 for a whole number.
} ElementType;

// In place of a sender or a receiver: the member whose share of the buffer the element is in.
enum { EACH_MEMBER = -1 };

typedef enum { CONTENT_COPY, CONTENT_TERM, CONTENT_FACTOR, CONTENT_CANDIDATE_FOR_LEAST, CONTENT_RESULT } Content;

typedef struct {
    uint64_t stamp;
    int64_t shares, share_length;
    int64_t filled; // How many elements of each share count, which is fewer in an uneven all-to-all.
    ElementType type;
    Content content;
    int members;
    int from, to;
} Pattern;

PAYLOAD_FUNCTION uint64_t payload_mix(uint64_t x) {
    x = (x ^ x >> 32) * 0x9e3779b97f4a7c15U;
    return x ^ x >> 29;
}

PAYLOAD_FUNCTION uint64_t payload_largest(ElementType type) {
    return type.bytes > 2 ? 1 << 20 : 1 << 6;
}

PAYLOAD_FUNCTION uint64_t payload_encode(ElementType type, uint64_t value) {
    if (!type.mantissa || !value) {
        return value;
    }
    int exponent = 0;
    while (value >> (exponent + 1)) {
        exponent++;
    }
    uint64_t bias = ((uint64_t)1 << (8 * type.bytes - type.mantissa - 2)) - 1;
    return (bias + exponent) << type.mantissa | (value - ((uint64_t)1 << exponent)) << (type.mantissa - exponent);
}

// The bits of one element.
PAYLOAD_FUNCTION uint64_t payload_element(const Pattern *pattern, int64_t share, int64_t place) {
    uint64_t from = pattern->from == EACH_MEMBER ? share : pattern->from;
    uint64_t to = pattern->to == EACH_MEMBER ? share : pattern->to;
    uint64_t route = pattern->content == CONTENT_COPY ? from << 32 | to : to;
    uint64_t hash = payload_mix(payload_mix(payload_mix(pattern->stamp + route)) + place);
    uint64_t largest = payload_largest(pattern->type);
    uint64_t value = 1 + (hash & (largest - 1));
    bool neutral = pattern->content != CONTENT_COPY && pattern->content != CONTENT_RESULT &&
                   (uint32_t)(hash >> 32) % (uint32_t)pattern->members != from;
    if (neutral) {
        value = pattern->content == CONTENT_CANDIDATE_FOR_LEAST ? largest : pattern->content == CONTENT_FACTOR;
    }
    return payload_encode(pattern->type, value);
}

// These take an index into the whole buffer. Elements are little-endian, as on every host that CUDA runs on.
PAYLOAD_FUNCTION void payload_fill(const Pattern *pattern, unsigned char *buffer, int64_t index) {
    uint64_t bits = payload_element(pattern, index / pattern->share_length, index % pattern->share_length);
    for (int i = 0; i < pattern->type.bytes; i++) {
        buffer[index * pattern->type.bytes + i] = (unsigned char)(bits >> 8 * i);
    }
}

PAYLOAD_FUNCTION bool payload_is_right(const Pattern *pattern, const unsigned char *buffer, int64_t index) {
    int64_t place = index % pattern->share_length;
    uint64_t bits = 0;
    for (int i = 0; i < pattern->type.bytes; i++) {
        bits |= (uint64_t)buffer[index * pattern->type.bytes + i] << 8 * i;
    }
    return place >= pattern->filled || bits == payload_element(pattern, index / pattern->share_length, place);
}

#endif
