#include "traces/recorder/checksum.h"

#include <stdlib.h>
#include <string.h>

#include "base/map.h"

static const char LEAD[] = "# Checksum, by which 'check' notices edits above: ";

static uint32_t checksum_of(const char *text, const char *end) {
    uint64_t sum = 0;
    while (text < end) {
        text += strspn(text, " \t\r\n");
        const char *line_end = text + strcspn(text, "\r\n");
        for (bool counts = *text != '#' && !starts_with(text, "ended "); counts && text < line_end; text++) {
            sum = *text == ' ' || *text == '\t' ? sum : hash_mix(sum + (unsigned char)*text);
        }
        text = line_end;
    }
    return (uint32_t)sum;
}

void add_checksum(Text *text) {
    uint32_t sum = checksum_of(text->items, text->items + text->count);
    text_add(text, "%s%08x\n", LEAD, sum);
}

Original find_original(const char *text) {
    const char *line = strstr(text, LEAD);
    while (line && line > text && !strchr("\r\n", line[-1])) {
        line = strstr(line + 1, LEAD);
    }
    if (!line) {
        return (Original){strlen(text), false};
    }
    char *end = NULL;
    unsigned long stated = strtoul(line + strlen(LEAD), &end, 16);
    return (Original){(size_t)(end - text), stated != checksum_of(text, line)};
}
