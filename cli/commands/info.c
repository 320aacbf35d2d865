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

static void print_holding(Screen *screen, const Holding *holding, bool all) {
    screen_wrap(screen, STYLE_BOLD, 0, holding->kind);
    print_list(screen, "files", &holding->files, all);
    if (holding->problem) {
        print_field(screen, "problem", holding->problem);
        return;
    }
    print_field(screen, "ranks",
                phrase("%s%d%s%s", holding->world_is_stated ? "" : "at least ", holding->world,
                       holding->missing.count ? "; nothing of " : "",
                       holding->missing.count ? ranks_phrase(&holding->missing).text : "")
                    .text);
    if (holding->contents) {
        print_field(screen, "holds", holding->contents);
    }
    vec_each (warning, &holding->warnings) {
        print_field(screen, "warning", *warning);
    }
    print_list(screen, "commands", &holding->commands, true);
}

static void print_inventory(const Inventory *inventory, bool all) {
    Screen screen = screen_for(stdout);
    vec_each (holding, &inventory->holdings) {
        if (holding != inventory->holdings.items) {
            screen_end_line(&screen);
        }
        print_holding(&screen, holding, all);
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
    vec_each (holding, &inventory->holdings) {
        yajl_gen_map_open(json);
        put_string(key(json, "kind"), holding->kind);
        put_strings(key(json, "files"), &holding->files, NULL);
        put_string(key(json, "problem"), holding->problem);
        if (!holding->problem) {
            yajl_gen_integer(key(json, "world"), holding->world);
            yajl_gen_bool(key(json, "world_is_stated"), holding->world_is_stated);
            put_ranks(key(json, "missing_ranks"), &holding->missing);
            put_string(key(json, "holds"), holding->contents);
            put_strings(key(json, "commands"), &holding->commands, NULL);
        }
        put_strings(key(json, "warnings"), &holding->warnings, NULL);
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
