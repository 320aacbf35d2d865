#include "cli/text/screen.h"

#include <string.h>
#include <unistd.h>

Screen screen_for(FILE *file) {
    const char *no_colour = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    return (Screen){.file = file,
                    .colour = isatty(fileno(file)) && !(no_colour && *no_colour) &&
                              !(terminal && strcmp(terminal, "dumb") == 0)};
}

size_t printed_width(const char *text) {
    Text printable = {0};
    text_add_printable(&printable, text);
    size_t width = utf8_width(text_string(&printable));
    vec_free(&printable);
    return width;
}

void screen_put(Screen *screen, Style style, const char *text) {
    static const char *const codes[] = {
        [STYLE_BOLD] = "1", [STYLE_DIM] = "2", [STYLE_GOOD] = "1;32", [STYLE_WARNING] = "1;33", [STYLE_BAD] = "1;31"};
    Text printable = {0};
    text_add_printable(&printable, text);
    if (screen->colour && style != STYLE_PLAIN) {
        fprintf(screen->file, "\033[%sm%s\033[0m", codes[style], text_string(&printable));
    } else {
        fputs(text_string(&printable), screen->file);
    }
    screen->column += utf8_width(text_string(&printable));
    vec_free(&printable);
}

void screen_pad_to(Screen *screen, size_t column) {
    for (; screen->column < column; screen->column++) {
        fputc(' ', screen->file);
    }
}

void screen_end_line(Screen *screen) {
    fputc('\n', screen->file);
    screen->column = 0;
}

void screen_wrap(Screen *screen, Style style, size_t indent, const char *text) {
    Text line = {0};
    screen_pad_to(screen, indent);
    while (*text) {
        size_t length = strcspn(text, " ");
        if (line.count && screen->column + utf8_width(line.items) + 1 + length > LINE_WIDTH) {
            screen_put(screen, style, line.items);
            screen_end_line(screen);
            screen_pad_to(screen, indent);
            line.count = 0;
        }
        text_add(&line, "%s%.*s", line.count ? " " : "", (int)length, text);
        text += length + strspn(text + length, " ");
    }
    screen_put(screen, style, text_string(&line));
    screen_end_line(screen);
    vec_free(&line);
}

void screen_error(Screen *screen, const Error *error) {
    enum { INDENT = 4 };
    screen_put(screen, STYLE_BOLD, error->place[0] ? error->place : "lockstep");
    screen_put(screen, STYLE_PLAIN, ": ");
    screen_put(screen, STYLE_BAD, "error: ");
    screen_put(screen, STYLE_PLAIN, error->message);
    screen_end_line(screen);
    if (error->excerpt[0]) {
        screen_pad_to(screen, INDENT);
        screen_put(screen, STYLE_PLAIN, error->excerpt);
        screen_end_line(screen);
        screen_pad_to(screen, INDENT + printed_width(phrase("%.*s", error->caret, error->excerpt).text));
        screen_put(screen, STYLE_BAD, "^");
        screen_end_line(screen);
    }
}

void screen_warning(Screen *screen, const char *warning) {
    screen_put(screen, STYLE_WARNING, "warning: ");
    screen_put(screen, STYLE_PLAIN, warning);
    screen_end_line(screen);
}

void print_line(Screen *screen, Style style, Phrase line) {
    screen_put(screen, style, line.text);
    screen_end_line(screen);
}
