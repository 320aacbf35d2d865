// The part of pickle's stack machine that builds plain data. It executes nothing.
#include <string.h>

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

// The bytes of the number that follows each opcode.
static const uint8_t ARGUMENT_SIZE[256] = {
    [BININT] = 4,   [BININT1] = 1,        [BININT2] = 2, [BINFLOAT] = 8,    [BINUNICODE] = 4,       [BINSTRING] = 4,
    [BINBYTES] = 4, [SHORT_BINBYTES] = 1, [BINGET] = 1,  [LONG_BINGET] = 4, [SHORT_BINSTRING] = 1,  [BINPUT] = 1,
    [PROTO] = 1,    [LONG_BINPUT] = 4,    [LONG1] = 1,   [FRAME] = 8,       [SHORT_BINUNICODE] = 1,
};

static const char CUT_SHORT[] = "the pickle is cut short";
static const char DAMAGED[] = "the pickle is damaged";

typedef struct {
    const unsigned char *at, *end;
    Arena *arena;
    DataStack stack;
    DataStack memo;
    IntVec marks;
} Machine;

static inline uint64_t little_endian(const unsigned char *bytes, size_t size) {
    uint64_t value = 0;
    while (size) {
        value = value << 8 | bytes[--size];
    }
    return value;
}

static inline const char *push(Machine *machine, Data data) {
    vec_push(&machine->stack, data);
    return NULL;
}

static inline const char *push_integer(Machine *machine, int64_t value) {
    return push(machine, (Data){.kind = DATA_INTEGER, .integer = value});
}

static const char *push_sized(Machine *machine, int opcode, size_t size) {
    const unsigned char *bytes = machine->at;
    if (size > (size_t)(machine->end - bytes)) {
        return CUT_SHORT;
    }
    machine->at += size;
    if (opcode != LONG1) {
        return push(machine, data_string(machine->arena, (const char *)bytes, size));
    }
    if (size > sizeof(int64_t)) {
        return push(machine, (Data){.kind = DATA_REAL});
    }
    bool extend_sign = size > 0 && size < sizeof(int64_t) && bytes[size - 1] >= 0x80;
    return push_integer(machine, (int64_t)(little_endian(bytes, size) | (extend_sign ? UINT64_MAX << 8 * size : 0)));
}

// How many items lie above the latest mark, which is taken away. SIZE_MAX if there is none.
static size_t take_marked(Machine *machine) {
    if (!machine->marks.count || (size_t)vec_last(&machine->marks) > machine->stack.count) {
        return SIZE_MAX;
    }
    return machine->stack.count - vec_pop(&machine->marks);
}

static const char *make_tuple(Machine *machine, size_t count) {
    if (count > machine->stack.count) {
        return DAMAGED;
    }
    Data tuple = data_container(machine->arena, DATA_LIST);
    machine->stack.count -= count;
    data_append(machine->arena, tuple.items, machine->stack.items + machine->stack.count, count);
    return push(machine, tuple);
}

static const char *fill(Machine *machine, DataKind kind, size_t count) {
    if (count >= machine->stack.count || (kind == DATA_DICT && count % 2)) {
        return DAMAGED;
    }
    machine->stack.count -= count;
    if (vec_last(&machine->stack).kind != kind) {
        return DAMAGED;
    }
    data_append(machine->arena, vec_last(&machine->stack).items, machine->stack.items + machine->stack.count, count);
    return NULL;
}

// Picklers number their memo in order, from 0 or from 1.
static const char *remember(Machine *machine, uint64_t slot) {
    if (!machine->stack.count || slot > machine->memo.count + 1) {
        return DAMAGED;
    }
    while (machine->memo.count <= slot) {
        vec_push(&machine->memo, (Data){.kind = DATA_NONE});
    }
    machine->memo.items[slot] = vec_last(&machine->stack);
    return NULL;
}

// Gives NULL, or what is wrong.
static inline const char *execute(Machine *machine, int opcode, uint64_t argument) {
    switch (opcode) {
    case BINGET:
    case LONG_BINGET:
        return argument < machine->memo.count ? push(machine, machine->memo.items[argument]) : DAMAGED;
    case BINPUT:
    case LONG_BINPUT:
        return remember(machine, argument);
    case MEMOIZE:
        return remember(machine, machine->memo.count);
    case MARK:
        vec_push(&machine->marks, (int)machine->stack.count);
        return NULL;
    case NONE_VALUE:
        return push(machine, (Data){.kind = DATA_NONE});
    case BINFLOAT:
        return push(machine, (Data){.kind = DATA_REAL});
    case NEWTRUE:
    case NEWFALSE:
        return push_integer(machine, opcode == NEWTRUE);
    case BININT:
    case BININT1:
    case BININT2:
        return push_integer(machine, (int32_t)argument);
    case LONG1:
    case BINUNICODE:
    case SHORT_BINUNICODE:
    case BINSTRING:
    case SHORT_BINSTRING:
    case BINBYTES:
    case SHORT_BINBYTES:
        return push_sized(machine, opcode, argument);
    case EMPTY_DICT:
        return push(machine, data_container(machine->arena, DATA_DICT));
    case EMPTY_LIST:
    case EMPTY_TUPLE:
        return push(machine, data_container(machine->arena, DATA_LIST));
    case TUPLE1:
    case TUPLE2:
    case TUPLE3:
        return make_tuple(machine, opcode - TUPLE1 + 1);
    case TUPLE:
        return make_tuple(machine, take_marked(machine));
    case APPEND:
    case APPENDS:
        return fill(machine, DATA_LIST, opcode == APPEND ? 1 : take_marked(machine));
    case SETITEM:
    case SETITEMS:
        return fill(machine, DATA_DICT, opcode == SETITEM ? 2 : take_marked(machine));
    case PROTO:
    case FRAME:
        return NULL;
    default:
        return "this is damaged, or holds Python objects; a dump is plain data, and nothing in a pickle is ever "
               "executed";
    }
}

static const char *run(Machine *machine, const unsigned char **instruction) {
    for (int budget = DATA_ITEM_LIMIT; budget; budget--) {
        *instruction = machine->at;
        if (machine->at == machine->end) {
            return CUT_SHORT;
        }
        int opcode = *machine->at++;
        if (opcode == STOP) {
            return machine->stack.count == 1 ? NULL : DAMAGED;
        }
        size_t size = ARGUMENT_SIZE[opcode];
        if (size > (size_t)(machine->end - machine->at)) {
            return CUT_SHORT;
        }
        uint64_t argument = little_endian(machine->at, size);
        machine->at += size;
        const char *problem = execute(machine, opcode, argument);
        if (problem) {
            return problem;
        }
    }
    return "the pickle has more than 20 million instructions, which is the limit";
}

// The stack holds the dump's dict and a mark, keys and values, and then whatever was being filled. What is on top
// may be a container that had yet to be.
static const char *close_what_is_whole(Machine *machine) {
    DataStack *stack = &machine->stack;
    const int *marks = machine->marks.items;
    if (!machine->marks.count || marks[0] != 1 || !stack->count) {
        stack->count = 0;
        return push(machine, data_container(machine->arena, DATA_DICT));
    }
    size_t inner = machine->marks.count > 1 ? MIN((size_t)marks[1], stack->count) : stack->count;
    size_t end = machine->marks.count > 2 ? MIN((size_t)marks[2], stack->count) : stack->count;
    bool in_list = inner > 1 && stack->items[inner - 1].kind == DATA_LIST;
    // Only whole entries are dicts that hold something.
    size_t whole = inner;
    while (in_list && whole < end && stack->items[whole].kind == DATA_DICT && stack->items[whole].items->count) {
        whole++;
    }
    stack->count = in_list ? whole : MAX(inner, 2) - 1;
    const char *problem = in_list ? fill(machine, DATA_LIST, whole - inner) : NULL;
    stack->count -= (stack->count - 1) % 2;
    return problem ? problem : fill(machine, DATA_DICT, stack->count - 1);
}

bool data_from_pickle(const char *path, const unsigned char *bytes, size_t size, Arena *arena, Data *data, bool *is_cut,
                      Error *error) {
    Machine machine = {.at = bytes, .end = bytes + size, .arena = arena};
    const unsigned char *instruction = bytes;
    vec_reserve(&machine.stack, 64);
    const char *problem = run(&machine, &instruction);
    *is_cut = problem == CUT_SHORT;
    problem = *is_cut ? close_what_is_whole(&machine) : problem;
    if (problem) {
        error_set(error, path, "at byte %td: %s", instruction - bytes, problem);
    } else {
        *data = machine.stack.items[0];
    }
    vec_free(&machine.stack);
    vec_free(&machine.memo);
    vec_free(&machine.marks);
    return !problem;
}
