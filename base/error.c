#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

void error_set(Error *error, const char *place, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    snprintf(error->place, sizeof error->place, "%s", place ? place : "");
    error->excerpt[0] = '\0';
}

static void quote_line(Error *error, const Site *site) {
    enum { CONTEXT = 80 };
    int caret = MIN(site->column - 1, (int)strlen(site->source));
    int skipped = MAX(caret - CONTEXT, 0);
    snprintf(error->excerpt, sizeof error->excerpt, "%s", site->source + skipped);
    error->caret = caret - skipped;
    for (char *tab = strchr(error->excerpt, '\t'); tab; tab = strchr(tab, '\t')) {
        *tab = ' ';
    }
}

void error_set_at(Error *error, const Site *site, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    error->place[0] = error->excerpt[0] = '\0';
    if (!site) {
        return;
    }
    if (site->line) {
        snprintf(error->place, sizeof error->place, "%s:%d:%d", site->file, site->line, site->column);
    } else {
        snprintf(error->place, sizeof error->place, "%s", site->file);
    }
    if (site->source) {
        quote_line(error, site);
    }
}
