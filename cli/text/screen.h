// Writes for people. Whatever passes through here is made printable, so input cannot drive the terminal.
#ifndef LOCKSTEP_CLI_TEXT_SCREEN_H
#define LOCKSTEP_CLI_TEXT_SCREEN_H

#include <stdio.h>

#include "base/error.h"
#include "base/text.h"

enum { LINE_WIDTH = 100 };

typedef enum { STYLE_PLAIN, STYLE_BOLD, STYLE_DIM, STYLE_GOOD, STYLE_WARNING, STYLE_BAD } Style;

typedef struct {
    FILE *file;
    bool colour;
    size_t column;
} Screen;

// With colour only on a terminal, and not if NO_COLOR is set.
Screen screen_for(FILE *file);
void screen_put(Screen *screen, Style style, const char *text);
void screen_pad_to(Screen *screen, size_t column);
void screen_end_line(Screen *screen);
void print_line(Screen *screen, Style style, Phrase line);
// Goes on from the present column, breaks lines between words, and ends the last one.
void screen_wrap(Screen *screen, Style style, size_t indent, const char *text);
// How many columns the text takes once it is printable.
size_t printed_width(const char *text);

void screen_error(Screen *screen, const Error *error);
void screen_warning(Screen *screen, const char *warning);

#endif
