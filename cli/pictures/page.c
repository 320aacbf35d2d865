#include "cli/pictures/page.h"

#include "base/output_file.h"
#include "cli/json/writer.h"
#include "cli/pictures/draft.h"
#include "cli/pictures/pictures.h"
#include "include/lockstep.h"

const Flag FLAG_HTML = {"--html", "FILE", "write a report that opens in a browser, and needs no other file", NULL};

#define PART(file) ".incbin \"cli/pictures/page/" file "\"\n"

// The scripts share one scope, and main.js starts them.
// clang-format off
__asm__(".pushsection .rodata\n"
        "page_frame:" PART("frame.html") ".byte 0\n"
        "page_style:" PART("style.css") ".byte 0\n"
        "page_script:" PART("elements.js") PART("words.js") PART("findings.js") PART("sequences.js") PART("waits.js") PART("graph.js")
                       PART("figures.js") PART("timeline.js") PART("heat.js") PART("plot.js") PART("whatif.js")
                       PART("measured.js") PART("main.js") ".byte 0\n"
        ".popsection");
// clang-format on
extern const char page_frame[], page_style[], page_script[];

static void print_as_html(FILE *file, const char *text) {
    Text valid = {0};
    text_add_printable(&valid, text);
    vec_each (c, &valid) {
        fprintf(file, *c == '<' || *c == '&' ? "&#%d;" : "%c", *c);
    }
    vec_free(&valid);
}

// In JSON, '<' stands only in strings. Without one, no text of the user's can end the script element.
static void print_as_script(FILE *file, void (*print)(FILE *file, const void *subject), const void *subject) {
    FileDraft json;
    file_draft_open(&json);
    print(json.file, subject);
    file_draft_close(&json);
    for (const char *at = text_string(&json.text); *at;) {
        size_t length = strcspn(at, "<");
        fwrite(at, 1, length, file);
        fputs(at[length] ? "\\u003c" : "", file);
        at += length + (at[length] == '<');
    }
    vec_free(&json.text);
}

typedef struct {
    const Options *options;
    const PageContent *content;
} About;

// Flags that only say where the results go are left out, so that a page does not depend on its own name.
static bool shapes_answer(const Flag *flag) {
    bool names_output = flag != &FLAG_HOSTFILE && flag->value && starts_with(flag->value, "FILE");
    return !names_output && flag != &FLAG_JSON && flag != &FLAG_CHART;
}

static void print_about(FILE *file, const void *subject) {
    const About *about = subject;
    yajl_gen json = json_begin(file);
    put_string(key(json, "version"), LOCKSTEP_VERSION);
    put_string(key(json, "command"), about->options->command->name);
    put_strings(key(json, "inputs"), &about->options->arguments, NULL);
    yajl_gen_array_open(key(json, "flags"));
    vec_each (given, &about->options->given) {
        if (shapes_answer(given->flag)) {
            put_string(json, given->flag->name);
            put_string(json, given->value);
        }
    }
    yajl_gen_array_close(json);
    put_string(key(json, "view"), about->content->view);
    put_string(key(json, "verdict"), about->content->verdict);
    put_string(key(json, "headline"), about->content->headline);
    json_end(json, file);
}

static void fill_slot(FILE *file, const char *slot, const About *about) {
    const PageContent *content = about->content;
    if (starts_with(slot, "{{headline}}")) {
        fprintf(file, "%s%s", content->verdict ? content->verdict : "", content->verdict ? ": " : "");
        print_as_html(file, content->headline);
    } else if (starts_with(slot, "{{about}}")) {
        print_as_script(file, print_about, about);
    } else if (starts_with(slot, "{{data}}")) {
        print_as_script(file, content->print_data, content->subject);
    } else {
        fputs(starts_with(slot, "{{style}}") ? page_style : page_script, file);
    }
}

bool write_page(const Options *options, PageContent content, Error *error) {
    const char *path = option_value(options, &FLAG_HTML);
    if (!path || !output_file_check(path, content.inputs, error)) {
        return !path;
    }
    FileDraft page;
    file_draft_open(&page);
    const char *at = page_frame;
    for (const char *slot; (slot = strstr(at, "{{")); at = slot + strcspn(slot, "}") + strlen("}}")) {
        fwrite(at, 1, (size_t)(slot - at), page.file);
        fill_slot(page.file, slot, &(About){options, &content});
    }
    fputs(at, page.file);
    return file_draft_save(&page, path, error);
}
