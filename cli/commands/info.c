#include "cli/input.h"
#include "cli/json/writer.h"
#include "traces/inventory.h"

enum { INDENT = 2, VALUE_COLUMN = 12, FILES_SHOWN = 3 };

static void print_field(Screen *screen, const char *name, const char *value) {
    screen_pad_to(screen, INDENT);
    screen_put(screen, STYLE_DIM, name);
    screen_wrap(screen, STYLE_PLAIN, VALUE_COLUMN, value);
}

static void print_list(Screen *screen, const char *name, const NameVec *list, bool all) {
    Text text = {0};
    size_t shown = all ? list->count : MIN(list->count, FILES_SHOWN);
    for (size_t i = 0; i < shown; i++) {
        text_add(&text, "%s%s", i ? ", " : "", list->items[i]);
    }
    text_add(&text, "%s", shown < list->count ? phrase(" and %zu more", list->count - shown).text : "");
    print_field(screen, name, text.items);
    vec_free(&text);
}

static void print_entry(Screen *screen, const InventoryEntry *entry, bool all) {
    screen_wrap(screen, STYLE_BOLD, 0, entry->kind);
    print_list(screen, "files", &entry->files, all);
    if (entry->problem) {
        print_field(screen, "problem", entry->problem);
        return;
    }
    print_field(screen, "ranks",
                phrase("%s%d%s%s", entry->world_is_stated ? "" : "at least ", entry->world,
                       entry->missing.count ? "; nothing of " : "",
                       entry->missing.count ? ranks_phrase(&entry->missing).text : "")
                    .text);
    if (entry->contents) {
        print_field(screen, "holds", entry->contents);
    }
    vec_each (warning, &entry->warnings) {
        print_field(screen, "warning", *warning);
    }
    print_list(screen, "commands", &entry->commands, true);
}

static void print_inventory(const Inventory *inventory, bool all) {
    Screen screen = screen_for(stdout);
    vec_each (entry, &inventory->entries) {
        if (entry != inventory->entries.items) {
            screen_end_line(&screen);
        }
        print_entry(&screen, entry, all);
    }
    if (inventory->skipped.count) {
        screen_end_line(&screen);
        screen_wrap(&screen, STYLE_BOLD, 0, "skipped");
        print_list(&screen, "files", &inventory->skipped, all);
    }
}

static void put_inventory(const Inventory *inventory) {
    yajl_gen json = json_begin(stdout);
    yajl_gen_array_open(key(json, "found"));
    vec_each (entry, &inventory->entries) {
        yajl_gen_map_open(json);
        put_string(key(json, "kind"), entry->kind);
        put_strings(key(json, "files"), &entry->files, NULL);
        put_string(key(json, "problem"), entry->problem);
        if (!entry->problem) {
            yajl_gen_integer(key(json, "world"), entry->world);
            yajl_gen_bool(key(json, "world_is_stated"), entry->world_is_stated);
            put_ranks(key(json, "missing_ranks"), &entry->missing);
            put_string(key(json, "holds"), entry->contents);
            put_strings(key(json, "commands"), &entry->commands, NULL);
        }
        put_strings(key(json, "warnings"), &entry->warnings, NULL);
        yajl_gen_map_close(json);
    }
    yajl_gen_array_close(json);
    put_strings(key(json, "skipped"), &inventory->skipped, NULL);
    json_end(json, stdout);
}

static int info(const Options *options, Screen *messages, Error *error) {
    (void)messages;
    Inventory inventory = {0};
    bool sound = check_has_input(options, error) && take_inventory(&options->arguments, &inventory, error);
    if (sound && option_value(options, &FLAG_JSON)) {
        put_inventory(&inventory);
    } else if (sound) {
        print_inventory(&inventory, option_value(options, &FLAG_ALL));
    }
    inventory_free(&inventory);
    return sound ? STATUS_OK : STATUS_BAD_INPUT;
}

const Command INFO_COMMAND = {
    .name = "info",
    .arguments = "INPUT [FLAGS]",
    .summary = "what a folder or an archive holds, and what can be asked of it",
    .description =
        "Lists the logs, dumps, profiles, recordings and schedules in the input, the ranks that are missing\n"
        "from each, and the commands that can use it.\n",
    .flags = (const Flag *const[]){&FLAG_JSON, &FLAG_ALL, NULL},
    .examples = "  lockstep info examples/dumps\n"
                "  lockstep info examples/logs --all\n"
                "  lockstep info examples/profiles --json\n",
    .run = info,
};
