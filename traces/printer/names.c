// Names for a recording's groups and call sites.
#include <ctype.h>
#include <string.h>

#include "traces/printer/printer.h"

// The text's letters and digits, as a name that starts with a letter. Empty if it has no letter.
static Phrase as_name(const char *text, size_t length) {
    enum { LONGEST = 64 };
    Phrase name = {""};
    size_t count = 0;
    for (size_t i = 0; i < length && count < LONGEST; i++) {
        unsigned char c = (unsigned char)text[i];
        if (isalpha(c) || (count && isdigit(c))) {
            name.text[count++] = (char)tolower(c);
        } else if (count && name.text[count - 1] != '_' && i + 1 < length) {
            name.text[count++] = '_';
        }
    }
    return name;
}

static const char *unused_name(Printer *printer, const char *wanted) {
    for (const char *name = wanted;;) {
        uint64_t key = hash_bytes(name, strlen(name));
        int uses = map_get(&printer->taken_names, key);
        map_put(&printer->taken_names, key, MAX(uses, 0) + 1);
        if (uses == NONE) {
            return arena_format(&printer->arena, "%s", name);
        }
        name = arena_format(&printer->arena, "%s_%d", name, uses + 1);
    }
}

// Groups that have no member in common can share a name, and their ranks can then share their lines.
typedef struct {
    const char *name;
    uint64_t shape;
    int first_group;
} Namesake;

typedef struct {
    Printer *printer;
    VEC(Namesake) namesakes;
    Map seats; // By namesake and rank.
} Namer;

static bool has_seats(const Namer *namer, int namesake, const Group *group) {
    for (int i = 0; i < group->size; i++) {
        if (map_get(&namer->seats, key_of_pair(namesake, group->members[i])) != NONE) {
            return false;
        }
    }
    return true;
}

static void name_group(Namer *namer, int index) {
    Printer *printer = namer->printer;
    const Group *group = &printer->schedule->groups.items[index];
    // PyTorch's names are numbers, and a description may follow.
    Phrase word = as_name(group->name, strlen(group->name));
    if (ends_with(word.text, "_group")) {
        word.text[strlen(word.text) - strlen("_group")] = '\0';
    }
    int spacing = group->size > 1 ? group->members[1] - group->members[0] : 0;
    uint64_t shape =
        hash_bytes(word.text, strlen(word.text)) + hash_mix(key_of_pair(group->size, spacing)) + group->on_host;
    size_t found = 0;
    while (found < namer->namesakes.count &&
           (namer->namesakes.items[found].shape != shape || !has_seats(namer, (int)found, group))) {
        found++;
    }
    if (found == namer->namesakes.count) {
        bool numbered = strlen(group->name) < 8 && strspn(group->name, "0123456789") == strlen(group->name);
        word = *word.text ? word : phrase("g%s", numbered ? group->name : "");
        vec_push(&namer->namesakes, (Namesake){unused_name(printer, word.text), shape, index});
    } else {
        printer->shares_name[index] = printer->shares_name[namer->namesakes.items[found].first_group] = true;
    }
    for (int i = 0; i < group->size; i++) {
        map_put(&namer->seats, key_of_pair((int)found, group->members[i]), 0);
    }
    printer->group_names[index] = namer->namesakes.items[found].name;
}

void name_groups(Printer *printer) {
    const Schedule *schedule = printer->schedule;
    Namer namer = {.printer = printer};
    printer->group_names = arena_new(&printer->arena, const char *, schedule->groups.count);
    printer->shares_name = arena_new(&printer->arena, bool, schedule->groups.count);
    // Of several that were recorded as `world`, the largest keeps that name.
    const Group *world = NULL;
    vec_each (group, &schedule->groups) {
        world = strcmp(group->name, "world") == 0 && (!world || group->size > world->size) ? group : world;
    }
    if (world) {
        name_group(&namer, (int)(world - schedule->groups.items));
    } else {
        unused_name(printer, "world");
    }
    for (size_t index = 0; index < schedule->groups.count; index++) {
        if (!printer->group_names[index]) {
            name_group(&namer, (int)index);
        }
    }
    vec_free(&namer.namesakes);
    map_free(&namer.seats);
}

const char *name_site(Printer *printer, const Site *site) {
    int known = map_get(&printer->site_numbers, (uintptr_t)site);
    if (known != NONE) {
        return printer->site_names.items[known];
    }
    const char *caller = site->caller ? name_site(printer, site->caller) : NULL;
    const char *file = base_name(site->file);
    Phrase stem = as_name(file, strcspn(file, "."));
    const char *name = unused_name(printer, phrase("%s_%d", *stem.text ? stem.text : "line", site->line).text);
    map_put(&printer->site_numbers, (uintptr_t)site, (int)vec_push(&printer->site_names, name));

    Text *text = &printer->sites;
    text_add(text, "site %s = ", name);
    add_quoted(text, arena_format(&printer->arena, "%s:%d", site->file, site->line));
    if (site->function && *site->function) {
        text_add(text, " in=");
        add_quoted(text, site->function);
    }
    if (site->issuer) {
        text_add(text, " through=");
        add_quoted(text, site->issuer);
    }
    text_add(text, "%s%s\n", caller ? " caller=" : "", caller ? caller : "");
    return name;
}
