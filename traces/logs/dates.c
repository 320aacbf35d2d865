// Follows the dates with which a log's lines begin, since an exception has none of its own.
#include "traces/logs/log.h"
#include "traces/naming.h"

// It stands among the prefixes. One further on is what the line is about.
static Date date_of_line(const char *line) {
    enum { HEAD = 80, DAY_AND_HOUR = sizeof "2031-03-07 14" - 1 };
    const char *colon = strchr(line, ':');
    while (colon && colon < line + HEAD && !(is_digit(colon[1]) && is_digit(colon[2]) && colon[3] == ':')) {
        colon = strchr(colon + 1, ':');
    }
    if (!colon || colon >= line + HEAD) {
        return NONE;
    }
    for (const char *at = colon - MIN(colon - line, DAY_AND_HOUR); at < colon; at++) {
        if (is_digit(*at) && (at == line || !is_digit(at[-1]))) {
            Date date = at > line && is_letter(at[-1]) ? clock_at(at - 1) : date_at(at, true);
            if (date != NONE) {
                return date;
            }
        }
    }
    return NONE;
}

void follow_dates(LogReader *reader, const char *line) {
    Date date = date_of_line(line);
    if (date == NONE) {
        return;
    }
    bool paused = reader->troubled && date_lead(date, reader->date) >= DATE_HOUR;
    reader->file->began = reader->date == NONE && !reader->troubled ? date : reader->file->began;
    reader->date = date;
    if (paused) {
        add_clue(reader, CLUE_PAUSE)->clock = NONE;
    }
}
