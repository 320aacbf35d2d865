// The part of pickle's stack machine that builds plain data. It executes nothing.
#include "traces/dumps/pickle.h"

#include "traces/dumps/repeats.h"

static const char FINISHED[] = "the pickle is finished";
static const char NOT_TAKEN[] = "an entry was refused";
static const char CUT_SHORT[] = "the pickle is cut short";
static const char DAMAGED[] = "the pickle is damaged";

typedef struct {
    PickleInput input;
    Arena *arena;
    DataStack stack; // `run` sees to it that an instruction has room to push.
    DataStack memo;
    IntVec marks;
    const EntryTaker *taker;
    Repeats repeats;
    // A dict that may be an entry, and its first instruction. Nothing that is older has changed since.
    const DataItems *fresh;
    const unsigned char *fresh_from;
} Unpickler;

// While an entry is made, the stack is:  dump MARK ... "entries" list MARK entry
enum { MARKS_AT_ENTRY = 2 };

static inline const char *push(Unpickler *machine, Data data) {
    machine->stack.items[machine->stack.count++] = data;
    return NULL;
}

static inline const char *push_number(Unpickler *machine, int opcode) {
    Data number = {.offset = (uint32_t)(machine->input.at - 1 - machine->repeats.pickle)};
    return pickle_take_number(&machine->input, opcode, &number) ? push(machine, number) : CUT_SHORT;
}

static inline const char *push_string(Unpickler *machine, size_t size_of_length) {
    uint64_t length = 0;
    if (!pickle_take(&machine->input, size_of_length, &length) || length > pickle_left(&machine->input)) {
        return CUT_SHORT;
    }
    machine->input.at += length;
    return push(machine, data_string(machine->arena, (const char *)machine->input.at - length, length));
}

// How many items lie above the latest mark, which is taken away. SIZE_MAX if there is none.
static inline size_t take_marked(Unpickler *machine) {
    if (!machine->marks.count || (size_t)vec_last(&machine->marks) > machine->stack.count) {
        return SIZE_MAX;
    }
    return machine->stack.count - vec_pop(&machine->marks);
}

static const char *make_tuple(Unpickler *machine, size_t count) {
    if (count > machine->stack.count) {
        return DAMAGED;
    }
    Data tuple = data_container(machine->arena, DATA_LIST);
    machine->stack.count -= count;
    data_append(machine->arena, tuple.items, machine->stack.items + machine->stack.count, count);
    return push(machine, tuple);
}

static inline const char *fill(Unpickler *machine, DataKind kind, size_t count) {
    if (count >= machine->stack.count || (kind == DATA_DICT && count % 2)) {
        return DAMAGED;
    }
    machine->stack.count -= count;
    if (vec_last(&machine->stack).kind != kind) {
        return DAMAGED;
    }
    DataItems *container = vec_last(&machine->stack).items;
    if (container->is_shared) {
        machine->fresh = NULL;
    }
    data_append(machine->arena, container, machine->stack.items + machine->stack.count, count);
    return NULL;
}

static inline const char *push_dict(Unpickler *machine) {
    Data dict = data_container(machine->arena, DATA_DICT);
    if (machine->marks.count == MARKS_AT_ENTRY) {
        machine->fresh = dict.items;
        machine->fresh_from = machine->input.at - 1;
    }
    return push(machine, dict);
}

static bool has_next_entry_on_top(const Unpickler *machine) {
    const Data *top = &vec_last(&machine->stack);
    size_t count = machine->stack.count;
    return machine->marks.count == MARKS_AT_ENTRY && machine->marks.items[0] == 1 && count >= 4 && count % 2 == 0 &&
           (size_t)machine->marks.items[1] == count - 1 && top[-1].kind == DATA_LIST && !top[-1].items->count &&
           top[-2].kind == DATA_STRING && strcmp(top[-2].string->text, "entries") == 0;
}

static const char *fill_dict(Unpickler *machine) {
    const char *problem = fill(machine, DATA_DICT, take_marked(machine));
    if (problem || !machine->taker || !has_next_entry_on_top(machine) || !pickle_ends_entry(&machine->input)) {
        return problem;
    }
    Data entry = vec_pop(&machine->stack);
    if (entry.items == machine->fresh) {
        repeats_learn(&machine->repeats, (PickleInput){machine->fresh_from, machine->input.at}, entry);
    }
    do {
        if (!machine->taker->take(machine->taker->context, entry)) {
            return NOT_TAKEN;
        }
    } while (repeats_take(&machine->repeats, &machine->input, &entry));
    return NULL;
}

// Picklers number their memo in order, from 0 or from 1. Without a size, the slot is the next one.
static inline const char *remember(Unpickler *machine, size_t size_of_slot) {
    uint64_t slot = machine->memo.count;
    if (size_of_slot && !pickle_take(&machine->input, size_of_slot, &slot)) {
        return CUT_SHORT;
    }
    if (!machine->stack.count || slot > machine->memo.count + 1) {
        return DAMAGED;
    }
    if (slot < machine->memo.count) {
        repeats_forget(&machine->repeats); // The same bytes now mean something else.
    }
    while (machine->memo.count <= slot) {
        vec_push(&machine->memo, (Data){.kind = DATA_NONE});
    }
    Data top = vec_last(&machine->stack);
    if (top.kind == DATA_LIST || top.kind == DATA_DICT) {
        top.items->is_shared = true;
    }
    machine->memo.items[slot] = top;
    machine->fresh = NULL;
    return NULL;
}

static inline const char *recall(Unpickler *machine, size_t size_of_slot) {
    uint64_t slot = 0;
    if (!pickle_take(&machine->input, size_of_slot, &slot)) {
        return CUT_SHORT;
    }
    return slot < machine->memo.count ? push(machine, machine->memo.items[slot]) : DAMAGED;
}

// Gives NULL, or what stops the machine.
static inline const char *execute(Unpickler *machine, int opcode) {
    uint64_t unused = 0;
    // Most of a dump is keys, strings and frames that it has had before.
    if (opcode == BINGET) {
        return recall(machine, 1);
    }
    switch (opcode) {
    case LONG_BINGET:
        return recall(machine, 4);
    case BINPUT:
        return remember(machine, 1);
    case LONG_BINPUT:
        return remember(machine, 4);
    case MEMOIZE:
        return remember(machine, 0);
    case MARK:
        vec_push(&machine->marks, (int)machine->stack.count);
        return NULL;
    case NONE_VALUE:
        return push(machine, (Data){.kind = DATA_NONE});
    case NEWTRUE:
    case NEWFALSE:
        return push(machine, (Data){.kind = DATA_INTEGER, .integer = opcode == NEWTRUE});
    case BININT1:
    case BININT2:
    case BININT:
    case LONG1:
    case BINFLOAT:
        return push_number(machine, opcode);
    case SHORT_BINUNICODE:
    case SHORT_BINSTRING:
    case SHORT_BINBYTES:
        return push_string(machine, 1);
    case BINUNICODE:
    case BINSTRING:
    case BINBYTES:
        return push_string(machine, 4);
    case EMPTY_DICT:
        return push_dict(machine);
    case EMPTY_LIST:
    case EMPTY_TUPLE:
        return push(machine, data_container(machine->arena, DATA_LIST));
    case TUPLE1:
    case TUPLE2:
    case TUPLE3:
    case TUPLE:
        return make_tuple(machine, opcode == TUPLE ? take_marked(machine) : (size_t)opcode - TUPLE1 + 1);
    case APPEND:
    case APPENDS:
        return fill(machine, DATA_LIST, opcode == APPEND ? 1 : take_marked(machine));
    case SETITEM:
        return fill(machine, DATA_DICT, 2);
    case SETITEMS:
        return fill_dict(machine);
    case PROTO:
        return pickle_take(&machine->input, 1, &unused) ? NULL : CUT_SHORT;
    case FRAME:
        return pickle_take(&machine->input, 8, &unused) ? NULL : CUT_SHORT;
    case STOP:
        return machine->stack.count == 1 ? FINISHED : DAMAGED;
    default:
        return "this is damaged, or holds Python objects; a dump is plain data, and nothing in a pickle is ever "
               "executed";
    }
}

// Gives what stopped it, and where.
static const char *run(Unpickler *machine, const unsigned char **instruction) {
    enum { BATCH = 1000 };
    for (int executed = 0; executed < DATA_ITEM_LIMIT; executed += BATCH) {
        vec_reserve(&machine->stack, machine->stack.count + BATCH);
        for (int i = 0; i < BATCH; i++) {
            *instruction = machine->input.at;
            const char *stop = pickle_left(&machine->input) ? execute(machine, *machine->input.at++) : CUT_SHORT;
            if (stop) {
                return stop;
            }
        }
    }
    return "the pickle has more than 20 million instructions, which is the limit";
}

// The stack holds the dump's dict and a mark, keys and values, and then whatever was being filled. What is on top
// may be a container that had yet to be.
static const char *close_what_is_whole(Unpickler *machine) {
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

bool data_from_pickle(const char *path, const Text *bytes, const EntryTaker *taker, Arena *arena, Data *data,
                      bool *is_cut, Error *error) {
    const unsigned char *start = (const unsigned char *)bytes->items;
    Unpickler machine = {.input = {start, start + bytes->count},
                         .arena = arena,
                         .taker = taker,
                         .repeats = {.pickle = start, .arena = arena}};
    const unsigned char *instruction = start;
    const char *stop = run(&machine, &instruction);
    *is_cut = stop == CUT_SHORT;
    const char *problem = *is_cut ? close_what_is_whole(&machine) : stop == FINISHED ? NULL : stop;
    if (!problem) {
        *data = machine.stack.items[0];
    } else if (problem != NOT_TAKEN) {
        error_set(error, path, "at byte %td: %s", instruction - start, problem);
    }
    vec_free(&machine.stack);
    vec_free(&machine.memo);
    vec_free(&machine.marks);
    repeats_forget(&machine.repeats);
    return !problem;
}
