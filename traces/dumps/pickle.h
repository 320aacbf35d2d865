// Pickle's instructions, as far as they build plain data.
#ifndef LOCKSTEP_TRACES_DUMPS_PICKLE_H
#define LOCKSTEP_TRACES_DUMPS_PICKLE_H

#include <endian.h>

#include "traces/dumps/data.h"

enum {
    MARK = '(',
    STOP = '.',
    NONE_VALUE = 'N',
    BININT = 'J',
    BININT1 = 'K',
    BININT2 = 'M',
    BINFLOAT = 'G',
    BINUNICODE = 'X',
    BINSTRING = 'T',
    SHORT_BINSTRING = 'U',
    BINBYTES = 'B',
    SHORT_BINBYTES = 'C',
    EMPTY_DICT = '}',
    EMPTY_LIST = ']',
    EMPTY_TUPLE = ')',
    APPEND = 'a',
    APPENDS = 'e',
    SETITEM = 's',
    SETITEMS = 'u',
    TUPLE = 't',
    BINGET = 'h',
    LONG_BINGET = 'j',
    BINPUT = 'q',
    LONG_BINPUT = 'r',
    PROTO = 0x80,
    TUPLE1 = 0x85,
    TUPLE2 = 0x86,
    TUPLE3 = 0x87,
    NEWTRUE = 0x88,
    NEWFALSE = 0x89,
    LONG1 = 0x8a,
    SHORT_BINUNICODE = 0x8c,
    MEMOIZE = 0x94,
    FRAME = 0x95,
};

// What is left of a pickle.
typedef struct {
    const unsigned char *at, *end;
} PickleInput;

static inline size_t pickle_left(const PickleInput *input) {
    return (size_t)(input->end - input->at);
}

// Whether the dict before it is left as it is, for the list to take.
static inline bool pickle_ends_entry(const PickleInput *input) {
    return pickle_left(input) && (*input->at == EMPTY_DICT || *input->at == APPENDS);
}

// An unsigned number of at most 8 bytes. False if the pickle ends first.
static inline bool pickle_take(PickleInput *input, size_t size, uint64_t *number) {
    if (size > pickle_left(input)) {
        return false;
    }
    uint64_t bytes = 0;
    memcpy(&bytes, input->at, size);
    input->at += size;
    *number = le64toh(bytes);
    return true;
}

// Sets the kind and the value from what follows the opcode. False if that is of no number, or the pickle ends first.
static inline bool pickle_take_number(PickleInput *input, int opcode, Data *number) {
    uint64_t value = 0;
    uint64_t size = 0;
    bool whole = false;
    number->kind = DATA_INTEGER;
    if (opcode == BININT1) {
        whole = pickle_take(input, 1, &value);
    } else if (opcode == BININT2) {
        whole = pickle_take(input, 2, &value);
    } else if (opcode == BININT) {
        whole = pickle_take(input, 4, &value);
        value = (uint64_t)(int32_t)value;
    } else if (opcode == BINFLOAT) {
        whole = pickle_take(input, 8, &(uint64_t){0}); // No float's value is needed.
        number->kind = DATA_REAL;
    } else if (opcode == LONG1 && pickle_take(input, 1, &size) && size <= pickle_left(input)) {
        const unsigned char *lowest = input->at;
        input->at += size;
        whole = true;
        number->kind = size > sizeof value ? DATA_REAL : DATA_INTEGER;
        size = size > sizeof value ? 0 : size;
        value = size && lowest[size - 1] >= 0x80 ? UINT64_MAX : 0;
        while (size) {
            value = value << 8 | lowest[--size];
        }
    }
    number->integer = (int64_t)value;
    return whole;
}

#endif
