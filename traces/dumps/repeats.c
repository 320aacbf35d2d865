#include "traces/dumps/repeats.h"

enum { FOLLOWERS = 4 };

typedef struct Blank {
    PickleInput before; // The fixed bytes since the last blank.
    Data *number;
} Blank;

struct Form {
    Data entry;
    const Blank *blanks;
    size_t blank_count;
    PickleInput ending;
    Form *followers[FOLLOWERS]; // The newest first.
};

// `rest` is what lies after the blanks so far. A number from the memo lies before it, and stays fixed.
static void add_blank(Repeats *repeats, PickleInput *rest, Data *number) {
    const unsigned char *start = repeats->pickle + number->offset;
    if (number->offset && start >= rest->at) {
        vec_push(&repeats->blanks, (Blank){{rest->at, start}, number});
        rest->at = start + 1;
        pickle_take_number(rest, *start, &(Data){0});
    }
}

static size_t own_items(Data list) {
    return list.kind == DATA_LIST && !list.items->is_shared ? list.items->count : 0;
}

// The entry's own numbers, and those of its shapes. Those of a frame stay fixed, since its meaning is kept.
static void find_blanks(Repeats *repeats, PickleInput *rest, Data entry) {
    repeats->blanks.count = 0;
    for (size_t i = 1; i < entry.items->count; i += 2) {
        Data *value = &entry.items->items[i];
        add_blank(repeats, rest, value);
        for (size_t tensor = 0; tensor < own_items(*value); tensor++) {
            Data shape = value->items->items[tensor];
            for (size_t axis = 0; axis < own_items(shape); axis++) {
                add_blank(repeats, rest, &shape.items->items[axis]);
            }
        }
    }
}

void repeats_learn(Repeats *repeats, PickleInput bytes, Data entry) {
    find_blanks(repeats, &bytes, entry);
    uint64_t hash = hash_bytes(bytes.at, pickle_left(&bytes));
    vec_each (blank, &repeats->blanks) {
        hash = hash * 3 + hash_bytes(blank->before.at, pickle_left(&blank->before));
    }
    size_t index = map_number(&repeats->by_text, hash);
    if (index == repeats->forms.count) {
        size_t count = repeats->blanks.count;
        Form form = {
            entry, arena_copy(repeats->arena, repeats->blanks.items, count * sizeof(Blank)), count, bytes, {0}};
        vec_push(&repeats->forms, arena_copy(repeats->arena, &form, sizeof form));
    }
    if (repeats->last) {
        Form **followers = repeats->last->followers;
        memmove(followers + 1, followers, (FOLLOWERS - 1) * sizeof(Form *));
        followers[0] = repeats->forms.items[index];
    }
    repeats->last = repeats->forms.items[index];
}

static bool take_fixed(PickleInput *input, PickleInput fixed) {
    size_t size = pickle_left(&fixed);
    bool fits = size <= pickle_left(input) && memcmp(input->at, fixed.at, size) == 0;
    input->at += fits ? size : 0;
    return fits;
}

static bool fill_in(const Form *form, PickleInput *input) {
    for (const Blank *blank = form->blanks; blank < form->blanks + form->blank_count; blank++) {
        uint64_t opcode = 0;
        if (!take_fixed(input, blank->before) || !pickle_take(input, 1, &opcode) ||
            !pickle_take_number(input, (int)opcode, blank->number)) {
            return false;
        }
    }
    return take_fixed(input, form->ending) && pickle_ends_entry(input);
}

bool repeats_take(Repeats *repeats, PickleInput *input, Data *entry) {
    for (int i = 0; repeats->last && i < FOLLOWERS && repeats->last->followers[i]; i++) {
        Form *form = repeats->last->followers[i];
        PickleInput rest = *input;
        if (fill_in(form, &rest)) {
            *input = rest;
            *entry = form->entry;
            repeats->last = form;
            return true;
        }
    }
    return false;
}

void repeats_forget(Repeats *repeats) {
    map_free(&repeats->by_text);
    vec_free(&repeats->forms);
    vec_free(&repeats->blanks);
    repeats->last = NULL;
}
