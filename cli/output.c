#include "output.h"

#include "base/threads.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CLEAR_LINE "\r\033[K"

static bool progress_is_drawn;
static double progress_shown_at;

static void clear_progress(void) {
    if (progress_is_drawn)
        fputs(CLEAR_LINE, stderr);
    progress_is_drawn = false;
}

static void write_safely(FILE *stream, const char *format, va_list arguments) {
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        return;
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        bool is_c1 = c[0] == 0xc2 && c[1] >= 0x80 && c[1] < 0xa0;
        if (is_c1 || *c < ' ' || *c == 0x7f)
            fprintf(stream, "\\x%02x", is_c1 ? *++c : *c);
        else
            fputc(*c, stream);
    }
    free(text);
}

void say(FILE *stream, const char *format, ...) {
    clear_progress();
    va_list arguments;
    va_start(arguments, format);
    write_safely(stream, format, arguments);
    va_end(arguments);
    fputc('\n', stream);
}

bool progress_is_due(void) {
    if (!progress_shown_at)
        progress_shown_at = clock_seconds();
    double waited = clock_seconds() - progress_shown_at;
    return waited >= 10 || (waited >= 0.25 && isatty(STDERR_FILENO));
}

void progress_show(const char *format, ...) {
    clear_progress();
    va_list arguments;
    va_start(arguments, format);
    write_safely(stderr, format, arguments);
    va_end(arguments);
    progress_is_drawn = isatty(STDERR_FILENO);
    if (!progress_is_drawn)
        fputc('\n', stderr);
    fflush(stderr);
    progress_shown_at = clock_seconds();
}

void meter_show(Meter *meter, int64_t done, int64_t count) {
    if (!meter->began)
        meter->began = clock_seconds();
    double rate = (double)done / (clock_seconds() - meter->began);
    if (progress_is_due() && done > 0)
        progress_show("%-12s %3.0f%%  %.0f %s/s  %s left", meter->activity,
                      100 * (double)done / (double)count, rate, meter->units,
                      duration((double)(count - done) / rate).text);
}

Duration duration(double seconds) {
    Duration shown;
    long whole = lround(seconds);
    if (whole < 3600)
        snprintf(shown.text, sizeof shown.text, "%ld:%02ld", whole / 60, whole % 60);
    else
        snprintf(shown.text, sizeof shown.text, "%ld:%02ld:%02ld", whole / 3600, whole / 60 % 60,
                 whole % 60);
    return shown;
}

// Whether it holds no objects, and so reads well on one line.
static bool is_flat(const json_t *value) {
    return !json_is_object(value) && !json_is_object(json_array_get(value, 0));
}

static const char *flat_text(Arena *arena, const json_t *value) {
    if (json_is_string(value) && json_string_length(value))
        return json_string_value(value);
    if (json_is_null(value))
        return "-";
    const char *text = arena_json_text(arena, value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(4));
    return text ? text : "";
}

// As "key: value" lines, nested by indenting. An array of objects is a list, marked with dashes.
static void print_fields(json_t *object, int indent, bool is_item) {
    const char *key;
    json_t *value, *item;
    size_t index;
    json_object_foreach (object, key, value) {
        SCOPED_ARENA(scratch);
        const char *text = is_flat(value) ? flat_text(&scratch, value) : "";
        bool is_long = json_is_string(json_array_get(value, 0)) && strlen(text) > 80;
        say(stdout, "%*s%s:%s%s", indent, is_item ? "- " : "", key, *text && !is_long ? " " : "",
            is_long ? "" : text);
        is_item = false;
        if (json_is_object(value))
            print_fields(value, indent + 2, false);
        json_array_foreach (value, index, item) {
            if (json_is_object(item))
                print_fields(item, indent + 4, true);
            else if (is_long)
                say(stdout, "%*s%s", indent + 4, "- ", flat_text(&scratch, item));
        }
    }
}

tops_status print_result(json_t *result, bool as_json, tops_error *error) {
    SCOPED_ARENA(scratch);
    arena_json(&scratch, result);
    TRY(arena_check(&scratch, error));
    clear_progress();
    if (as_json) {
        json_dumpf(result, stdout, JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9));
        putchar('\n');
    } else {
        print_fields(result, 0, false);
    }
    return TOPS_OK;
}
