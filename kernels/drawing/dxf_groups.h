/* A DXF file is a sequence of groups: a numeric code, and a value whose meaning the code gives. A
 * group of code 0 starts a record, such as an entity. This reads the groups of text and of binary
 * files. */
#pragma once

#include "core/text/text.h"
#include "drawing/sketch.h"

/* A place in the file. A copy reads the same groups again. */
typedef struct {
    Sketch *sketch; /* for errors */
    Text rest;
    const char *file; /* the file's first byte */
    int code_size;    /* of a binary file, in bytes; 0 for a text file */
} DxfCursor;

typedef struct {
    int code;
    Text text;     /* empty for a number of a binary file */
    double number; /* of a binary file */
} DxfGroup;

typedef struct {
    Text type;
    DxfCursor groups; /* ends where the next record starts */
} DxfRecord;

/* Returns whether a file starts like a DXF file. */
bool dxf_is_file(Text file);

DxfCursor dxf_open(Sketch *sketch, Text file);

/* These return false at the end, and after any failure. */
bool dxf_next_group(DxfCursor *cursor, DxfGroup *group);
bool dxf_next_record(DxfCursor *cursor, DxfRecord *record);

/* Returns the number of the group that the cursor has just read. */
double dxf_number_of(const DxfCursor *cursor, const DxfGroup *group);

/* These return the value of a record's first group with a code. A point's y has the code plus 10.
 * Without such a group, they return an empty text, `otherwise` or 0. */
Text dxf_text(const DxfRecord *record, int code);
double dxf_number(const DxfRecord *record, int code, double otherwise);
int dxf_integer(const DxfRecord *record, int code);
Point dxf_point(const DxfRecord *record, int code);

/* Converts a name to UTF-8. Files before AutoCAD 2007 have a code page, which is taken for Latin-1,
 * and write other characters as \U+XXXX. */
void dxf_decode_name(Text text, char name[SKETCH_MAX_NAME]);

/* Puts the cursor's line, or its byte in a binary file, in front of the sketch's error. */
void dxf_locate_error(const DxfCursor *cursor);

/* Fails with a message about the place of a cursor, unless there is an error already. */
#define DXF_FAIL(cursor, code, ...) \
    ((cursor)->sketch->failed       \
         ? (void)0                  \
         : (SKETCH_FAIL((cursor)->sketch, code, __VA_ARGS__), dxf_locate_error(cursor)))
