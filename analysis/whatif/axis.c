#include "analysis/whatif/axis.h"

#include <math.h>
#include <string.h>

static bool read_number(const char *text, Dimension dimension, double *number) {
    int64_t quantity = 0;
    char *end = NULL;
    if (dimension != UNIT_NONE) {
        bool sound = parse_quantity(text, dimension, &quantity);
        *number = (double)quantity;
        return sound;
    }
    *number = strtod(text, &end);
    return end != text && !*end && fabs(*number) < (double)TIME_MAX;
}

static bool read_range(const char *low, const char *high, Range *range) {
    for (range->dimension = UNIT_NONE; range->dimension <= UNIT_TIME; range->dimension++) {
        if (read_number(low, range->dimension, &range->low) && read_number(high, range->dimension, &range->high)) {
            range->whole = range->dimension != UNIT_NONE || (!strpbrk(low, ".eE") && !strpbrk(high, ".eE"));
            return true;
        }
    }
    return false;
}

// A comma within parentheses is part of its value.
static size_t value_length(const char *text) {
    size_t length = 0;
    for (int depth = 0; text[length] && (depth > 0 || text[length] != ','); length++) {
        depth += (text[length] == '(') - (text[length] == ')');
    }
    return length;
}

static char *trimmed(Arena *arena, const char *text, size_t length) {
    for (; length && *text == ' '; length--) {
        text++;
    }
    while (length && text[length - 1] == ' ') {
        length--;
    }
    return arena_string(arena, text, length);
}

bool axis_read(const Assignment *given, bool ranges, Arena *arena, Axis *axis, Error *error) {
    const char *text = given->value;
    const char *dots = strstr(text, "..");
    *axis = (Axis){.given = *given};
    if (dots &&
        read_range(trimmed(arena, text, dots - text), trimmed(arena, dots + 2, strlen(dots + 2)), &axis->range)) {
        // Without a search, 2ms..8ms is a drawn time.
        if (!ranges && axis->range.dimension != UNIT_TIME) {
            return fail_at(error, &given->value_site, "a range is searched by --best; or list the values, as in 1,2,4");
        }
        if (ranges) {
            return axis->range.low <= axis->range.high ||
                   fail_at(error, &given->value_site, "a range goes from its lowest value to its highest");
        }
    }
    do {
        size_t length = value_length(text);
        vec_push(&axis->values, trimmed(arena, text, length));
        if (!*vec_last(&axis->values)) {
            return fail_at(error, &given->value_site, "one of these values is empty");
        }
        text += length;
    } while (*text++);
    return true;
}

// In the largest unit that it fills.
static Phrase written(Range range, double number, int digits) {
    static const char *const units[][4] = {
        [UNIT_BYTES] = {"B", "KiB", "MiB", "GiB"}, [UNIT_TIME] = {"ns", "us", "ms", "s"}};
    double step = range.dimension == UNIT_BYTES ? 1024 : 1000;
    int unit = 0;
    for (; range.dimension != UNIT_NONE && unit < 3 && number >= step; unit++) {
        number /= step;
    }
    number = strtod(phrase("%.*g", digits, number).text, NULL);
    return phrase("%.15g%s", range.whole && unit == 0 ? round(number) : number,
                  range.dimension == UNIT_NONE ? "" : units[range.dimension][unit]);
}

double range_number(Range range, const char *value) {
    double number = 0;
    read_number(value, range.dimension, &number);
    return number;
}

// As few digits as keep it near its place, so that the answer is one that people would type.
static Phrase rounded(Range range, double number, double leeway) {
    enum { ALL_DIGITS = 15 };
    int digits = 1;
    while (digits < ALL_DIGITS && fabs(range_number(range, written(range, number, digits).text) - number) > leeway) {
        digits++;
    }
    return written(range, number, digits);
}

NameVec range_values(Range range, int count, Arena *arena) {
    NameVec values = {0};
    double width = range.high - range.low;
    bool takes_all = range.whole && width < count;
    bool geometric = !takes_all && range.low > 0 && range.high > 4 * range.low;
    count = takes_all ? (int)width + 1 : count;
    double previous = range.low;
    for (int i = 0; i < count; i++) {
        double part = (double)i / MAX(count - 1, 1);
        double number = geometric ? range.low * pow(range.high / range.low, part) : range.low + width * part;
        bool is_end = i == 0 || i == count - 1;
        Phrase value = rounded(range, i == count - 1 ? range.high : number, is_end ? 0 : (number - previous) / 4);
        if (!values.count || strcmp(vec_last(&values), value.text) != 0) {
            vec_push(&values, arena_format(arena, "%s", value.text));
        }
        previous = number;
    }
    return values;
}
