#include "base/output_file.h"
#include "cli/chakra_output.h"
#include "cli/conversion.h"
#include "cli/json/writer.h"

static const Flag FLAG_PLAIN = {
    "--plain", NULL, "write only what a recording's or a model's ranks issue, as a schedule that is simulated", NULL};

static const Flag FLAG_TO = {"--to", "FORMAT", "sched, or chakra for ASTRA-sim's traces, whose prefix -o gives", NULL};

static void print_summary(const Options *options, const Conversion *conversion, const Screen *messages) {
    size_t lines = 0;
    vec_each (c, &conversion->text) {
        lines += *c == '\n';
    }
    if (option_value(options, &FLAG_JSON)) {
        yajl_gen json = json_begin(stdout);
        put_string(key(json, "output"), conversion->output);
        yajl_gen_integer(key(json, "lines"), (long long)lines);
        json_end(json, stdout);
    } else if (option_value(options, &FLAG_OUTPUT)) {
        Screen screen = summary_screen(conversion, messages);
        screen_put(&screen, STYLE_PLAIN, phrase("Wrote %zu line%s to ", lines, lines == 1 ? "" : "s").text);
        screen_put(&screen, STYLE_PLAIN, conversion->output);
        screen_end_line(&screen);
    }
}

static int convert(const Options *options, Screen *messages, Error *error) {
    const char *format = option_value(options, &FLAG_TO);
    if (format && strcasecmp(format, "sched") != 0) {
        bool sound = strcasecmp(format, "chakra") == 0
                         ? convert_to_chakra(options, messages, error)
                         : fail(error, FLAG_TO.name, "the formats are sched and chakra, not '%s'", format);
        return sound ? STATUS_OK : STATUS_BAD_INPUT;
    }
    Conversion conversion;
    bool sound = convert_input(options, option_value(options, &FLAG_PLAIN), &conversion, messages, error) &&
                 output_file_write(conversion.output, &conversion.text, error);
    if (sound) {
        print_summary(options, &conversion, messages);
    }
    conversion_free(&conversion);
    return sound ? STATUS_OK : STATUS_BAD_INPUT;
}

const Command CONVERT_COMMAND = {
    .name = "convert",
    .arguments = "INPUT [-o FILE] [FLAGS]",
    .summary = "any input as a schedule that you can read, edit and check again",
    .description =
        "Writes dumps, profiles or a recording as a schedule that gives the same answers, with loops and equal\n"
        "ranks folded. Edit it, and ask again with 'check' or 'run'. --set is written into the file.\n"
        "Without -o, the schedule goes to standard output.\n",
    .flags = (const Flag *const[]){&FLAG_OUTPUT, &FLAG_PLAIN, &FLAG_TO, &FLAG_SET, &FLAG_CLUSTER, &FLAG_RECORDED_ON,
                                   &FLAG_HOSTFILE, &FLAG_JSON, NULL},
    .examples = "  lockstep convert examples/dumps\n"
                "  lockstep convert examples/dumps --plain\n"
                "  lockstep convert examples/exchange.sched --set size=1GiB\n",
    .run = convert,
};
