#include "drawing/dxf_groups.h"

#include <stdint.h>
#include <stdlib.h>

/* A binary file starts with these bytes and a NUL. */
#define BINARY_SENTINEL "AutoCAD Binary DXF\r\n\x1a"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define CODE_COMMENT 999
#define MAX_CODE 1071

static bool is_binary(Text file)
{
    return text_length(file) >= sizeof BINARY_SENTINEL + 2 &&
           memcmp(file.start, BINARY_SENTINEL, sizeof BINARY_SENTINEL) == 0;
}

DxfCursor dxf_open(Sketch *sketch, Text file)
{
    DxfCursor cursor = {sketch, file, file.start, 0};
    if (is_binary(file)) {
        cursor.rest.start += sizeof BINARY_SENTINEL;
        /* The first code is 0. Up to AutoCAD 12, a code has one byte. */
        cursor.code_size = cursor.rest.start[1] ? 1 : 2;
    } else if (text_starts_with(file, BYTE_ORDER_MARK)) {
        cursor.rest.start += strlen(BYTE_ORDER_MARK);
    }
    return cursor;
}

bool dxf_is_file(Text file)
{
    Sketch unused = {0};
    DxfCursor cursor = dxf_open(&unused, file);
    DxfGroup group;
    while (!cursor.code_size && dxf_next_group(&cursor, &group))
        if (group.code != CODE_COMMENT)
            return group.code == 0 &&
                   (text_is(group.text, "SECTION") || text_is(group.text, "EOF"));
    return cursor.code_size > 0;
}

void dxf_locate_error(const DxfCursor *cursor)
{
    const Text before = text_trim((Text){cursor->file, cursor->rest.start});
    size_t line = 1;
    for (const char *c = cursor->file; c < before.end; c++)
        line += *c == '\n' || (*c == '\r' && c[1] != '\n');
    if (cursor->code_size)
        reticle_error_prefix(&cursor->sketch->error, "byte %td", cursor->rest.start - cursor->file);
    else
        reticle_error_prefix(&cursor->sketch->error, "line %zu", line);
}

/* Text files */

/* Takes a line that ends in LF, CR or both. A CR may have been doubled by a conversion. */
static Text take_line(Text *rest)
{
    const char *c = rest->start;
    while (c < rest->end && *c != '\n' && *c != '\r')
        c++;
    const Text line = {rest->start, c};
    if (text_starts_with((Text){c, rest->end}, "\r\r\n"))
        c += 2;
    else if (text_starts_with((Text){c, rest->end}, "\r\n"))
        c++;
    rest->start = c < rest->end ? c + 1 : c;
    return text_trim(line);
}

static bool next_text_group(DxfCursor *cursor, DxfGroup *group)
{
    Text code = {0};
    while (code.start == code.end && cursor->rest.start < cursor->rest.end)
        code = take_line(&cursor->rest);
    if (code.start == code.end)
        return false;
    for (const char *c = code.start; c < code.end && group->code <= MAX_CODE; c++)
        group->code = *c >= '0' && *c <= '9' ? 10 * group->code + *c - '0' : MAX_CODE + 1;
    if (group->code > MAX_CODE)
        DXF_FAIL(cursor, DAMAGED,
                 "there is no group code where DXF needs one, so a line is lost or added; save the "
                 "drawing again");
    group->text = take_line(&cursor->rest);
    return true;
}

/* Binary files */

enum {
    STRING = -1,
    CHUNK = -2,
    REAL = -3
};

/* Returns the type of a code's value, which for an integer is its size in bytes. */
static int type_of(int code)
{
    static const struct {
        int last, type;
    } ranges[] = {
        {9, STRING},    {59, REAL},    {79, 2},     {99, 4},       {109, STRING},  {149, REAL},
        {169, 8},       {179, 2},      {239, REAL}, {289, 2},      {299, 1},       {309, STRING},
        {319, CHUNK},   {369, STRING}, {389, 2},    {399, STRING}, {409, 2},       {419, STRING},
        {429, 4},       {439, STRING}, {459, 4},    {469, REAL},   {1003, STRING}, {1004, CHUNK},
        {1009, STRING}, {1059, REAL},  {1070, 2},
    };
    for (size_t i = 0; i < N_ELEMENTS(ranges); i++)
        if (code <= ranges[i].last)
            return ranges[i].type;
    return 4;
}

/* Takes bytes, and copies them unless `value` is NULL. Numbers are little-endian. */
static void take_bytes(DxfCursor *cursor, void *value, size_t size)
{
    if (size > text_length(cursor->rest)) {
        DXF_FAIL(cursor, DAMAGED, "the file is cut off; copy or save it again");
        return;
    }
    if (value)
        memcpy(value, cursor->rest.start, size);
    cursor->rest.start += size;
}

static bool next_binary_group(DxfCursor *cursor, DxfGroup *group)
{
    if (cursor->rest.start == cursor->rest.end)
        return false;
    uint16_t code = 0;
    take_bytes(cursor, &code, (size_t)cursor->code_size);
    if (cursor->code_size == 1 && code == UINT8_MAX)
        take_bytes(cursor, &code, sizeof code);
    group->code = code;
    const int type = type_of(code);
    uint64_t integer = 0;
    if (type == STRING) {
        group->text = text_split(&cursor->rest, '\0');
    } else if (type == CHUNK) {
        take_bytes(cursor, &integer, 1);
        take_bytes(cursor, NULL, integer);
    } else if (type == REAL) {
        take_bytes(cursor, &group->number, sizeof group->number);
    } else {
        take_bytes(cursor, &integer, (size_t)type);
        group->number = type == 2 ? (int16_t)integer : (double)integer;
    }
    return true;
}

/* Both */

bool dxf_next_group(DxfCursor *cursor, DxfGroup *group)
{
    const char *start = cursor->rest.start;
    *group = (DxfGroup){.text = {start, start}};
    const bool is_read =
        cursor->code_size ? next_binary_group(cursor, group) : next_text_group(cursor, group);
    return sketch_spend(cursor->sketch, 1 + (size_t)(cursor->rest.start - start) / 2) && is_read;
}

bool dxf_next_record(DxfCursor *cursor, DxfRecord *record)
{
    DxfGroup group;
    do {
        if (!dxf_next_group(cursor, &group))
            return false;
    } while (group.code != 0);
    *record = (DxfRecord){group.text, *cursor};
    /* Nothing after the end of the file is read. */
    for (DxfCursor ahead = *cursor;
         !text_is(record->type, "EOF") && dxf_next_group(&ahead, &group) && group.code != 0;)
        *cursor = ahead;
    record->groups.rest.end = cursor->rest.start;
    return !cursor->sketch->failed;
}

double dxf_number_of(const DxfCursor *cursor, const DxfGroup *group)
{
    double number = group->number;
    if (cursor->code_size && isfinite(number))
        return number;
    /* Some programs write a decimal comma, as their user's locale has it. */
    char copy[128] = "";
    const size_t length = text_length(group->text);
    for (size_t i = 0; i < length && length <= sizeof copy; i++)
        copy[i] = (char)(group->text.start[i] == ',' ? '.' : group->text.start[i]);
    Text rest = {copy, copy + min_size(length, sizeof copy)};
    if (text_take_number(&rest, &number) && rest.start == rest.end)
        return number;
    char value[SKETCH_MAX_NAME];
    dxf_decode_name(group->text, value);
    DXF_FAIL(cursor, DAMAGED, "\"%s\" is not a number, which group code %d needs", value,
             group->code);
    return 0;
}

static bool find(DxfCursor *cursor, int code, DxfGroup *group)
{
    while (dxf_next_group(cursor, group))
        if (group->code == code)
            return true;
    return false;
}

Text dxf_text(const DxfRecord *record, int code)
{
    DxfCursor cursor = record->groups;
    DxfGroup group;
    return find(&cursor, code, &group) ? group.text : text_of("");
}

double dxf_number(const DxfRecord *record, int code, double otherwise)
{
    DxfCursor cursor = record->groups;
    DxfGroup group;
    return find(&cursor, code, &group) ? dxf_number_of(&cursor, &group) : otherwise;
}

int dxf_integer(const DxfRecord *record, int code)
{
    return (int)fmin(fmax(dxf_number(record, code, 0), INT32_MIN), INT32_MAX);
}

Point dxf_point(const DxfRecord *record, int code)
{
    const double x = dxf_number(record, code, 0);
    return point_at(x, dxf_number(record, code + 10, 0));
}

/* Names */

/* Returns the length of the UTF-8 sequence that a text starts with, or 0 if it is none. */
static size_t sequence_length(Text text)
{
    const uint8_t *bytes = (const uint8_t *)text.start;
    if (*bytes < 0xc2 || *bytes > 0xef)
        return 0;
    const size_t length = *bytes < 0xe0 ? 2 : 3;
    for (size_t i = 1; i < length; i++)
        if (i == text_length(text) || (bytes[i] & 0xc0) != 0x80)
            return 0;
    return length;
}

/* Takes a character that is not in UTF-8, and returns its code point. */
static unsigned take_character(Text *text)
{
    char digits[5] = "";
    if (text_starts_with(*text, "\\U+") && text_length(*text) >= 7)
        memcpy(digits, text->start + 3, 4);
    if (strspn(digits, "0123456789abcdefABCDEF") < 4)
        return (uint8_t)*text->start++;
    text->start += 7;
    return (unsigned)strtoul(digits, NULL, 16);
}

void dxf_decode_name(Text text, char name[SKETCH_MAX_NAME])
{
    char *out = name;
    while (text.start < text.end && out + 3 < name + SKETCH_MAX_NAME) {
        const size_t length = sequence_length(text);
        if (length > 0) {
            out = mempcpy(out, text.start, length);
            text.start += length;
            continue;
        }
        const unsigned point = take_character(&text);
        if (point < 0x80) {
            *out++ = (char)(point < ' ' ? '?' : point);
            continue;
        }
        if (point >= 0x800)
            *out++ = (char)(0xe0 | point >> 12);
        *out++ = (char)((point >= 0x800 ? 0x80 : 0xc0) | (point >> 6 & 0x3f));
        *out++ = (char)(0x80 | (point & 0x3f));
    }
    *out = '\0';
}
