#include "core/text/text.h"

#include <locale.h>
#include <math.h>
#include <stdlib.h>

/* In characters. */
#define MAX_NUMBER 400

Text text_trim(Text text)
{
    while (text.start < text.end && (unsigned char)*text.start <= ' ')
        text.start++;
    while (text.start < text.end && (unsigned char)text.end[-1] <= ' ')
        text.end--;
    return text;
}

static int lower(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

bool text_starts_with(Text text, const char *word)
{
    for (const char *c = text.start; *word; c++, word++)
        if (c == text.end || lower(*c) != lower(*word))
            return false;
    return true;
}

bool text_is(Text text, const char *word)
{
    return text_starts_with(text, word) && text_length(text) == strlen(word);
}

Text text_split(Text *rest, char separator)
{
    const char *c = rest->start;
    while (c < rest->end && *c != separator)
        c++;
    const Text before = {rest->start, c};
    rest->start = c < rest->end ? c + 1 : c;
    return text_trim(before);
}

bool text_take_number(Text *rest, double *number)
{
    char copy[MAX_NUMBER + 1], *end;
    size_t length = 0;
    for (const char *c = rest->start; c < rest->end && length < MAX_NUMBER; c++) {
        if ((*c < '0' || *c > '9') && *c != '.' && *c != '-' && *c != '+' && lower(*c) != 'e')
            break;
        copy[length++] = *c;
    }
    copy[length] = '\0';
    const locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    if (!plain)
        return false;
    const double value = strtod_l(copy, &end, plain);
    freelocale(plain);
    if (end == copy || end == copy + MAX_NUMBER || !isfinite(value))
        return false;
    *number = value;
    rest->start += end - copy;
    return true;
}
