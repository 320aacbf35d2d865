#include "validate/calibration/table.h"

#include <string.h>
#include <strings.h>

#include "base/units.h"

enum { CELL_LIMIT = 1 << 23, COLUMN_LIMIT = 4096, LONGEST_LINE = 1 << 20 };

typedef struct {
    Table *table;
    const char *at, *line_start;
    int line;
    Text cell;
} Scanner;

static bool ends_line(char c) {
    return c == '\n' || c == '\r' || c == '\0';
}

// Spreadsheets save an empty row as its separators, and may name the separator in a line of its own.
static bool says_nothing(const char *line) {
    const char *first = line + strspn(line, " \t");
    return *first == '#' || ends_line(first[strspn(first, " \t,;|\"")]) || strncasecmp(first, "sep=", 4) == 0 ||
           starts_with(first, "```");
}

const char *table_start(const char *text) {
    while (*text && says_nothing(text)) {
        text = after_line(text);
    }
    return text;
}

static char separator_of(const char *headings) {
    char best = ',';
    size_t most = 0;
    for (const char *separator = ",;\t|"; *separator; separator++) {
        size_t count = 0;
        for (const char *at = headings; !ends_line(*at); at++) {
            count += *at == *separator;
        }
        if (count > most) {
            best = *separator;
            most = count;
        }
    }
    return best;
}

static void next_line(Scanner *scanner) {
    scanner->line_start = scanner->at = after_line(scanner->at);
    scanner->line++;
}

static bool is_blank(const Scanner *scanner, char c) {
    return (c == ' ' || c == '\t') && c != scanner->table->separator;
}

static bool scan_quoted(Scanner *scanner) {
    for (scanner->at++; *scanner->at;) {
        if (ends_line(*scanner->at)) {
            text_add_bytes(&scanner->cell, "\n", 1);
            next_line(scanner);
        } else if (*scanner->at == '"' && *++scanner->at != '"') {
            return true;
        } else {
            text_add_bytes(&scanner->cell, scanner->at++, 1);
        }
    }
    return false;
}

static bool scan_cell(Scanner *scanner, Error *error) {
    Table *table = scanner->table;
    while (is_blank(scanner, *scanner->at)) {
        scanner->at++;
    }
    Cell cell = {.line = scanner->line, .column = (int)(scanner->at - scanner->line_start) + 1};
    Site site = table_site(table, &cell);
    scanner->cell.count = 0;
    if (*scanner->at == '"' && !scan_quoted(scanner)) {
        return fail_at(error, &site, "this quote is never closed");
    }
    size_t length = strcspn(scanner->at, (char[]){table->separator, '\r', '\n', '\0'});
    text_add_bytes(&scanner->cell, scanner->at, length);
    scanner->at += length;
    while (scanner->cell.count && is_blank(scanner, vec_last(&scanner->cell))) {
        scanner->cell.count--;
    }
    cell.text = arena_string(&table->arena, scanner->cell.items, scanner->cell.count);
    vec_push(&table->cells, cell);
    return table->cells.count <= CELL_LIMIT ||
           fail_at(error, &site, "there are more than %d cells, which is the limit", CELL_LIMIT);
}

// As where two files were joined with `cat`.
static bool repeats_headings(const Table *table) {
    bool same = table->rows > 0;
    for (size_t i = 0; same && i < table->columns; i++) {
        const char *text = table_cell(table, table->rows, i)->text;
        same = strcasecmp(table_cell(table, 0, i)->text, text + (starts_with(text, "\xef\xbb\xbf") ? 3 : 0)) == 0;
    }
    return same;
}

static bool scan_row(Scanner *scanner, Error *error) {
    Table *table = scanner->table;
    size_t first = table->cells.count;
    for (bool more = true; more; scanner->at += more) {
        if (!scan_cell(scanner, error)) {
            return false;
        }
        if (table->cells.count - first > COLUMN_LIMIT && *vec_last(&table->cells).text) {
            Site site = table_site(table, &vec_last(&table->cells));
            return fail_at(error, &site, "there are more than %d columns, which is the limit", COLUMN_LIMIT);
        }
        more = *scanner->at == table->separator;
    }
    while (table->cells.count - first > MAX(table->columns, 1) && !*vec_last(&table->cells).text) {
        table->cells.count--;
    }
    size_t count = table->cells.count - first;
    table->columns = table->rows ? table->columns : count;
    if (count != table->columns) {
        Site site = table_site(table, &table->cells.items[first + MIN(count - 1, table->columns)]);
        return fail_at(error, &site, "this row has %zu cells, but there are %zu headings", count, table->columns);
    }
    table->rows += !repeats_headings(table);
    table->cells.count = table->rows * table->columns;
    return true;
}

bool table_parse(const char *file, const char *text, const char *headings, Table *table, Error *error) {
    Scanner scanner = {table, text, text, 1, {0}};
    bool sound = true;
    table->file = file;
    table->separator = separator_of(headings);
    for (; sound && *scanner.at; next_line(&scanner)) {
        if (strcspn(scanner.at, "\r\n") > LONGEST_LINE) {
            sound = fail_at(error, &(Site){.file = file, .line = scanner.line, .column = 1},
                            "this line is longer than %s, which is the limit", format_size(LONGEST_LINE).text);
            break;
        }
        sound = scanner.at < headings || says_nothing(scanner.at) || scan_row(&scanner, error);
    }
    vec_free(&scanner.cell);
    return sound && (table->rows || fail(error, file, "the file is empty"));
}

void table_free(Table *table) {
    vec_free(&table->cells);
    arena_free(&table->arena);
}

// The length of a blank or an apostrophe that can stand between groups of digits, or 0.
static size_t spacer_length(const char *at) {
    static const char *const spacers[] = {" ", "'", "\u00a0", "\u2009", "\u202f"};
    for (size_t i = 0; i < COUNT_OF(spacers); i++) {
        if (starts_with(at, spacers[i])) {
            return strlen(spacers[i]);
        }
    }
    return 0;
}

static bool starts_group(const char *at) {
    return strspn(at, "0123456789") == 3;
}

// Of a comma and a point, the first groups. Either alone does so only where it cannot be the decimal mark.
static char grouping_mark(const Table *table, const char *cell, bool whole) {
    size_t lead = strspn(cell, "0123456789");
    char mark = cell[lead];
    if (!mark || !strchr(",.", mark) || lead < 1 || lead > 3 || *cell == '0' || !starts_group(cell + lead + 1)) {
        return '\0';
    }
    const char *rest = cell + lead + 4;
    bool bare_whole = whole && !*rest && (mark == ',' || table->separator != ',');
    return *rest == ',' || *rest == '.' || bare_whole || (mark == ',' && table->separator == ',') ? mark : '\0';
}

Phrase table_number(const Table *table, const char *cell, bool whole) {
    cell += *cell == '+';
    char grouping = grouping_mark(table, cell, whole);
    Phrase plain = {""};
    for (size_t count = 0; *cell && count + 1 < sizeof plain.text;) {
        size_t skipped = *cell == grouping ? 1 : spacer_length(cell);
        if (count && skipped && starts_group(cell + skipped)) {
            cell += skipped;
        } else {
            plain.text[count++] = (char)(*cell == ',' ? '.' : *cell);
            cell++;
        }
    }
    return plain;
}

void text_add_cell(Text *text, const char *cell) {
    char *end = NULL;
    bool number = strtod(cell, &end) <= 1e308 && !*end;
    bool quoted = strpbrk(cell, ",\"\n") || *cell == '#';
    text_add(text, "%s%s", quoted ? "\"" : "", *cell && strchr("=+-@", *cell) && cell[1] && !number ? "'" : "");
    Text part = {0};
    while (*cell) {
        size_t length = strcspn(cell, "\"\n");
        part.count = 0;
        text_add_bytes(&part, cell, length);
        text_add_printable(text, part.items);
        cell += length;
        if (*cell) {
            text_add(text, *cell++ == '"' ? "\"\"" : "\n");
        }
    }
    vec_free(&part);
    text_add(text, "%s", quoted ? "\"" : "");
}
