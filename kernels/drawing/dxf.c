/* Reads the model space of a DXF file. Autodesk's "DXF Reference" defines the group codes. */
#include "drawing/dxf_groups.h"
#include "drawing/dxf_spline.h"
#include "drawing/formats.h"
#include "geometry/geometry.h"

/* The bits of group 70. */
#define LAYER_FROZEN 1
#define BLOCK_EXTERNAL 4
#define POLYLINE_CLOSED 1
#define POLYLINE_3D 8
#define POLYLINE_MESH (16 | 64)
#define VERTEX_OF_FRAME 16

/* The sine of the largest angle between an entity's plane and the xy plane. */
#define MAX_TILT 1e-4

/* The steps of work that placing one copy of a block counts for. */
#define WORK_OF_COPY 500

/* A record of a table or a block, by its name. */
typedef struct {
    char name[SKETCH_MAX_NAME];
    DxfRecord record;
    DxfCursor after;
} Definition;

typedef struct {
    ReticleScratch memory;
    size_t n;
} Definitions;

typedef struct {
    Sketch *sketch;
    Definitions line_types, blocks;
} Reader;

/* What the entities of a block take from the INSERT that places it. */
typedef struct {
    Affine transform;
    int layer;      /* stands in for layer "0"; it is 0 outside blocks */
    bool is_dashed; /* stands in for the line type BYBLOCK */
    bool is_chosen; /* the user named `layer` */
    int depth;
} Context;

static void define(Definitions *list, const DxfRecord *record, const DxfCursor *after)
{
    Definition *items = sketch_extend(after->sketch, &list->memory, list->n + 1, sizeof *items);
    if (!items || !sketch_spend(after->sketch, 2 * sizeof *items))
        return;
    items[list->n] = (Definition){.record = *record, .after = *after};
    dxf_decode_name(dxf_text(record, 2), items[list->n++].name);
}

static const Definition *look_up(Sketch *sketch, const Definitions *list, Text text)
{
    char name[SKETCH_MAX_NAME];
    dxf_decode_name(text, name);
    const Definition *items = list->memory.data;
    const Text sought = text_of(name);
    for (size_t i = 0; i < list->n && sketch_spend(sketch, 4); i++)
        if (text_is(sought, items[i].name))
            return &items[i];
    return NULL;
}

/* Centre lines, hidden edges and bend lines are drawn with dashes. */
static bool has_dashes(const Reader *reader, Text line_type)
{
    static const char *const usual[] = {"BORDER", "CENTER", "DASH",    "DIVIDE",
                                        "DOT",    "HIDDEN", "PHANTOM", "ACAD_ISO"};
    const Definition *defined = look_up(reader->sketch, &reader->line_types, line_type);
    if (defined)
        return dxf_integer(&defined->record, 73) > 1;
    for (size_t i = 0; i < N_ELEMENTS(usual); i++)
        if (text_starts_with(line_type, usual[i]))
            return true;
    return false;
}

static int find_layer(Sketch *sketch, Text text)
{
    char name[SKETCH_MAX_NAME];
    dxf_decode_name(text, name);
    return sketch_find_layer(sketch, *name ? name : "0");
}

static void read_layer(const Reader *reader, const DxfRecord *record)
{
    const int index = find_layer(reader->sketch, dxf_text(record, 2));
    SketchLayer *layer = sketch_layer(reader->sketch, index);
    /* A negative colour switches the layer off. */
    layer->is_hidden = dxf_integer(record, 70) & LAYER_FROZEN || dxf_integer(record, 62) < 0;
    layer->is_dashed = has_dashes(reader, dxf_text(record, 6));
}

static void read_unit(const DxfRecord *header)
{
    /* Millimetres, by the value of $INSUNITS. Those from miles to parsecs are no part's unit. */
    static const double units[] = {
        [1] = 25.4,    [2] = 304.8,  [4] = 1,     [5] = 10,    [6] = 1000, [8] = 25.4e-6,
        [9] = 25.4e-3, [10] = 914.4, [12] = 1e-6, [13] = 1e-3, [14] = 100};
    DxfCursor cursor = header->groups;
    for (DxfGroup group; cursor.sketch->unit == 0 && dxf_next_group(&cursor, &group);) {
        if (group.code != 9 || !text_is(group.text, "$INSUNITS") ||
            !dxf_next_group(&cursor, &group))
            continue;
        const double index = dxf_number_of(&cursor, &group);
        if (index >= 0 && index <= 14)
            cursor.sketch->unit = units[(int)index];
    }
}

/* Entities */

/* Returns 1 if the entity's normal is +z, and -1 if it is -z, as after mirroring. */
static double side_of(const DxfRecord *record)
{
    const Point tilt = dxf_point(record, 210);
    const double z = dxf_number(record, 230, 1);
    if (cabs(tilt) > MAX_TILT * fabs(z))
        DXF_FAIL(&record->groups, UNSUPPORTED,
                 "this %.*s does not lie flat in the xy plane; export the part's face as a 2D "
                 "drawing",
                 TEXT_ARGUMENTS(record->type));
    return z < 0 ? -1 : 1;
}

/* Most flat entities have coordinates of their own, whose x is reversed if their normal is -z. */
static void use_own_axes(const DxfRecord *record)
{
    Sketch *sketch = record->groups.sketch;
    sketch->transform = affine_chain(sketch->transform, affine_scaling(side_of(record), 1));
}

/* Adds the counter-clockwise arc between two angles. Equal angles give the whole ellipse. */
static void add_round(Sketch *sketch, Affine axes, double from, double to)
{
    double sweep = fmod(to - from, 2 * M_PI);
    if (sweep < 1e-6)
        sweep += 2 * M_PI;
    sketch_move(sketch, affine_apply(axes, point_towards(from)));
    sketch_ellipse(sketch, axes, from, sweep);
}

static void add_line(const DxfRecord *record)
{
    sketch_move(record->groups.sketch, dxf_point(record, 10));
    sketch_arc(record->groups.sketch, dxf_point(record, 11), 0);
}

static void add_arc_or_circle(const DxfRecord *record)
{
    use_own_axes(record);
    const double radius = dxf_number(record, 40, NAN), from = dxf_number(record, 50, 0),
                 to = dxf_number(record, 51, 360);
    if (isnan(radius))
        DXF_FAIL(&record->groups, DAMAGED, "this %.*s has no radius", TEXT_ARGUMENTS(record->type));
    /* An arc of no length is left over from trimming. */
    if (fabs(to - from) >= 1e-4)
        add_round(
            record->groups.sketch,
            affine_chain(affine_moving(dxf_point(record, 10)), affine_scaling(radius, radius)),
            geo_radians(from), geo_radians(to));
}

static void add_ellipse(const DxfRecord *record)
{
    const Point major = dxf_point(record, 11);
    const Point minor = major * point_at(0, side_of(record) * dxf_number(record, 40, 1));
    add_round(record->groups.sketch, (Affine){major, minor, dxf_point(record, 10)},
              dxf_number(record, 41, 0), dxf_number(record, 42, 0));
}

typedef struct {
    Sketch *sketch;
    bool has_started;
    Point first;
    double bulge; /* of the segment that starts at the last vertex */
} Polyline;

static void add_vertex(Polyline *polyline, Point vertex)
{
    if (polyline->has_started) {
        sketch_arc(polyline->sketch, vertex, polyline->bulge);
    } else {
        sketch_move(polyline->sketch, vertex);
        polyline->first = vertex;
    }
    polyline->has_started = true;
    polyline->bulge = 0;
}

static void add_light_polyline(const DxfRecord *record)
{
    use_own_axes(record);
    DxfCursor cursor = record->groups;
    Polyline polyline = {.sketch = cursor.sketch};
    double x = 0;
    for (DxfGroup group; dxf_next_group(&cursor, &group);) {
        if (group.code == 10)
            x = dxf_number_of(&cursor, &group);
        else if (group.code == 20)
            add_vertex(&polyline, point_at(x, dxf_number_of(&cursor, &group)));
        else if (group.code == 42)
            polyline.bulge = dxf_number_of(&cursor, &group);
    }
    if (dxf_integer(record, 70) & POLYLINE_CLOSED)
        add_vertex(&polyline, polyline.first);
}

static void refuse(const DxfRecord *record)
{
    DXF_FAIL(&record->groups, UNSUPPORTED,
             "this %.*s cannot be read; explode it into lines and arcs, or leave its layer out "
             "with layers",
             TEXT_ARGUMENTS(record->type));
}

/* The vertices are the records that follow. */
static void add_polyline(const DxfRecord *record, DxfCursor after)
{
    const int flags = dxf_integer(record, 70);
    if (flags & POLYLINE_MESH)
        refuse(&(DxfRecord){text_of("mesh"), record->groups});
    if (!(flags & POLYLINE_3D))
        use_own_axes(record);
    Polyline polyline = {.sketch = after.sketch};
    for (DxfRecord vertex; dxf_next_record(&after, &vertex) && text_is(vertex.type, "VERTEX");) {
        if (dxf_integer(&vertex, 70) & VERTEX_OF_FRAME)
            continue;
        add_vertex(&polyline, dxf_point(&vertex, 10));
        polyline.bulge = dxf_number(&vertex, 42, 0);
    }
    if (flags & POLYLINE_CLOSED)
        add_vertex(&polyline, polyline.first);
}

static void add_entities(const Reader *reader, DxfCursor cursor, const Context *context);

/* An INSERT places a block, or an array of its copies. */
static void add_insert(const Reader *reader, const DxfRecord *record, Context context)
{
    Sketch *sketch = reader->sketch;
    char name[SKETCH_MAX_NAME];
    dxf_decode_name(dxf_text(record, 2), name);
    const Definition *block = look_up(sketch, &reader->blocks, dxf_text(record, 2));
    if (!block || dxf_integer(&block->record, 70) & BLOCK_EXTERNAL) {
        DXF_FAIL(&record->groups, INVALID,
                 "the block \"%s\" is not in the file; bind external references before saving",
                 name);
        return;
    }
    if (++context.depth > SKETCH_MAX_DEPTH)
        DXF_FAIL(&record->groups, INVALID, "the block \"%s\" holds itself", name);
    use_own_axes(record);
    const Affine placed =
        affine_chain(affine_chain(sketch->transform, affine_moving(dxf_point(record, 10))),
                     affine_turning(geo_radians(dxf_number(record, 50, 0))));
    const Affine scaled =
        affine_chain(affine_scaling(dxf_number(record, 41, 1), dxf_number(record, 42, 1)),
                     affine_moving(-dxf_point(&block->record, 10)));
    const double across = dxf_number(record, 44, 0), up = dxf_number(record, 45, 0);
    const int n_columns = max_int(dxf_integer(record, 70), 1),
              n_rows = max_int(dxf_integer(record, 71), 1);
    for (int row = 0; row < n_rows && !sketch->failed; row++) {
        for (int column = 0; column < n_columns && sketch_spend(sketch, WORK_OF_COPY); column++) {
            const Affine cell = affine_moving(point_at(column * across, row * up));
            context.transform = affine_chain(affine_chain(placed, cell), scaled);
            add_entities(reader, block->after, &context);
        }
    }
}

/* Returns the context with the entity's own layer and line type. */
static Context context_of(const Reader *reader, const DxfRecord *record, Context context)
{
    Sketch *sketch = reader->sketch;
    const int layer = find_layer(sketch, dxf_text(record, 8));
    if (context.layer == 0 || strcmp(sketch_layer(sketch, layer)->name, "0") != 0)
        context.layer = layer;
    const SketchLayer *own = sketch_layer(sketch, context.layer);
    const bool is_named = sketch_names_layer(sketch, own->name);
    const Text line_type = dxf_text(record, 6);
    if (text_length(line_type) == 0 || text_is(line_type, "BYLAYER"))
        context.is_dashed = own->is_dashed && !is_named;
    else if (!text_is(line_type, "BYBLOCK"))
        context.is_dashed = has_dashes(reader, line_type);
    context.is_chosen = is_named;
    return context;
}

typedef void AddEntity(const DxfRecord *record);

static AddEntity *function_for(Text type)
{
    static const struct {
        const char *type;
        AddEntity *add;
    } entities[] = {
        {"LINE", add_line},       {"ARC", add_arc_or_circle}, {"CIRCLE", add_arc_or_circle},
        {"ELLIPSE", add_ellipse}, {"SPLINE", dxf_add_spline}, {"LWPOLYLINE", add_light_polyline},
        {"REGION", refuse},       {"3DSOLID", refuse},        {"BODY", refuse},
        {"MESH", refuse},         {"MLINE", refuse},          {"3DFACE", refuse},
    };
    for (size_t i = 0; i < N_ELEMENTS(entities); i++)
        if (text_is(type, entities[i].type))
            return entities[i].add;
    return NULL;
}

/* Adds the entities up to the end of a block or a section. Text, dimensions, hatches and all other
 * annotations are passed over. */
static void add_entities(const Reader *reader, DxfCursor cursor, const Context *context)
{
    Sketch *sketch = reader->sketch;
    for (DxfRecord record; dxf_next_record(&cursor, &record) && !text_is(record.type, "ENDSEC") &&
                           !text_is(record.type, "ENDBLK");) {
        AddEntity *add = function_for(record.type);
        const bool is_insert = text_is(record.type, "INSERT");
        /* Group 60 marks an invisible entity, and 67 one in paper space. */
        if ((!add && !is_insert && !text_is(record.type, "POLYLINE")) ||
            dxf_integer(&record, 60) == 1 || dxf_integer(&record, 67) == 1)
            continue;
        const Context own = context_of(reader, &record, *context);
        SketchLayer *layer = sketch_layer(sketch, own.layer);
        layer->has_paths |= !is_insert;
        const bool is_shown =
            own.is_chosen || !(layer->is_hidden || text_is(text_of(layer->name), "DEFPOINTS"));
        sketch->transform = context->transform;
        sketch->layer = own.layer;
        if (is_insert && is_shown)
            add_insert(reader, &record, own);
        if (is_insert || !is_shown || own.is_dashed || (sketch->chosen && !own.is_chosen))
            continue;
        if (add)
            add(&record);
        else
            add_polyline(&record, cursor);
    }
}

/* Reads the header and the tables, lists the blocks, and returns where the entities start. */
static DxfCursor read_sections(Reader *reader, DxfCursor cursor)
{
    DxfCursor entities = cursor;
    entities.rest.end = entities.rest.start;
    bool is_in_section = false, is_complete = false;
    for (DxfRecord record; !is_complete && dxf_next_record(&cursor, &record);) {
        if (text_is(record.type, "SECTION")) {
            is_in_section = true;
            if (text_is(dxf_text(&record, 2), "HEADER"))
                read_unit(&record);
            else if (text_is(dxf_text(&record, 2), "ENTITIES"))
                entities = cursor;
        } else if (text_is(record.type, "ENDSEC")) {
            is_in_section = false;
            /* The sections that follow the entities hold no geometry. */
            is_complete = text_length(entities.rest) > 0 && reader->blocks.n > 0;
        } else if (text_is(record.type, "LTYPE")) {
            define(&reader->line_types, &record, &cursor);
        } else if (text_is(record.type, "BLOCK")) {
            define(&reader->blocks, &record, &cursor);
        } else if (text_is(record.type, "LAYER")) {
            read_layer(reader, &record);
        } else if (text_is(record.type, "EOF")) {
            return entities;
        }
    }
    if (is_in_section || text_length(entities.rest) == 0)
        SKETCH_FAIL(reader->sketch, DAMAGED, "the file is cut off; copy or save it again");
    return entities;
}

void dxf_read(Sketch *sketch, Text file)
{
    Reader reader = {.sketch = sketch};
    const DxfCursor entities = read_sections(&reader, dxf_open(sketch, file));
    add_entities(&reader, entities, &(Context){.transform = affine_moving(0)});
    reticle_scratch_clear(&reader.line_types.memory);
    reticle_scratch_clear(&reader.blocks.memory);
}
