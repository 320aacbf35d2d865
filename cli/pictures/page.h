// The self-contained page of --html. Its text, styles and scripts are in page/, and each command gives it one JSON
// object.
#ifndef LOCKSTEP_CLI_PICTURES_PAGE_H
#define LOCKSTEP_CLI_PICTURES_PAGE_H

#include "cli/options.h"

extern const Flag FLAG_HTML;

typedef struct {
    const char *view;    // One of those in page/main.js.
    const char *verdict; // Or NULL.
    const char *headline;
    void (*print_data)(FILE *file, const void *subject);
    const void *subject;
    const NameVec *inputs; // The files that were read, none of which it may replace.
} PageContent;

// Does nothing without --html.
bool write_page(const Options *options, PageContent content, Error *error);

#endif
