#include "drawing/svg_tree.h"

#include <expat.h>

#include "drawing/formats.h"

/* One selector of a style sheet with its declarations, such as ".cut" and "fill: none". */
typedef struct {
    Text selector, declarations;
} Rule;

typedef struct {
    SvgTree *tree;
    XML_Parser parser;
    SvgElement *open, *last;
    int depth;
} Builder;

static const char *without_prefix(const char *name)
{
    return strncmp(name, "svg:", 4) == 0 ? name + 4 : name;
}

/* Returns an element that holds copies of its texts in the same allocation. */
static SvgElement *element_new(Sketch *sketch, const char *name, const char **attributes)
{
    size_t n = 0, size = strlen(name) + 1;
    for (; attributes[n]; n++)
        size += strlen(attributes[n]) + 1;
    size += sizeof(SvgElement) + n * sizeof *attributes;
    SvgElement *element = sketch_spend(sketch, size + RETICLE_ALIGNMENT)
                              ? reticle_alloc_zeroed(size, 1, &sketch->error)
                              : NULL;
    sketch->failed = !element;
    if (!element)
        return NULL;
    char *text = (char *)&element->attributes[n];
    element->name = text;
    text = stpcpy(text, name) + 1;
    for (size_t i = 0; i < n; i++) {
        element->attributes[i] = text;
        if (i % 2 == 1 && strcmp(attributes[i - 1], "id") == 0)
            element->id = text;
        text = stpcpy(text, attributes[i]) + 1;
    }
    element->n_attributes = n / 2;
    return element;
}

static void open_element(void *data, const char *name, const char **attributes)
{
    Builder *builder = data;
    Sketch *sketch = builder->tree->sketch;
    if (++builder->depth > SKETCH_MAX_DEPTH)
        SKETCH_FAIL(sketch, TOO_LARGE, "elements are nested more than %d deep", SKETCH_MAX_DEPTH);
    SvgElement *element = element_new(sketch, without_prefix(name), attributes);
    if (!element) {
        XML_StopParser(builder->parser, XML_FALSE);
        return;
    }
    element->line = XML_GetCurrentLineNumber(builder->parser);
    SvgElement *parent = element->parent = builder->open;
    if (parent) {
        *(parent->last_child ? &parent->last_child->next_sibling : &parent->first_child) = element;
        parent->last_child = element;
    }
    *(builder->last ? &builder->last->next : &builder->tree->root) = element;
    builder->open = builder->last = element;
}

static void close_element(void *data, const char *name)
{
    Builder *builder = data;
    if (builder->tree->sketch->failed)
        return;
    builder->open = builder->open->parent;
    builder->depth--;
}

static void add_characters(void *data, const char *characters, int length)
{
    const Builder *builder = data;
    SvgTree *tree = builder->tree;
    if (!builder->open || strcmp(builder->open->name, "style") != 0)
        return;
    char *sheet = sketch_extend(tree->sketch, &tree->style_sheet,
                                tree->style_sheet_length + (size_t)length + 1, 1);
    if (!sheet || !sketch_spend(tree->sketch, 8 * (size_t)length))
        return;
    memcpy(sheet + tree->style_sheet_length, characters, (size_t)length);
    tree->style_sheet_length += (size_t)length;
    sheet[tree->style_sheet_length] = '\0';
}

static void list_rules(SvgTree *tree)
{
    char *sheet = tree->style_sheet.data;
    for (char *comment = strstr(sheet, "/*"); comment; comment = strstr(comment, "/*")) {
        const char *end = strstr(comment + 2, "*/");
        const size_t length = end ? (size_t)(end + 2 - comment) : strlen(comment);
        memset(comment, ' ', length);
    }
    for (Text rest = text_of(sheet); rest.start < rest.end;) {
        Text selectors = text_split(&rest, '{');
        const Text declarations = text_split(&rest, '}');
        while (selectors.start < selectors.end) {
            Rule *rules =
                sketch_extend(tree->sketch, &tree->rules, tree->n_rules + 1, sizeof *rules);
            if (!rules || !sketch_spend(tree->sketch, 2 * sizeof *rules))
                return;
            rules[tree->n_rules++] = (Rule){text_split(&selectors, ','), declarations};
        }
    }
}

/* Expat knows only Unicode and Latin-1. Other encodings of one byte differ from Latin-1 in nothing
 * but the letters of names. */
static int take_for_latin_1(void *data, const char *name, XML_Encoding *encoding)
{
    *encoding = (XML_Encoding){0};
    for (int byte = 0; byte < (int)N_ELEMENTS(encoding->map); byte++)
        encoding->map[byte] = byte;
    return XML_STATUS_OK;
}

/* XML allows nothing before its declaration, but editors leave empty lines there. */
static bool parse(XML_Parser parser, Text file)
{
    const Text trimmed = text_trim(file);
    if (text_starts_with(trimmed, "<?xml"))
        file = trimmed;
    XML_SetUnknownEncodingHandler(parser, take_for_latin_1, NULL);
    return XML_Parse(parser, file.start, (int)min_size(text_length(file), INT32_MAX), XML_TRUE);
}

static void note_root(void *parser, const char *name, const char **attributes)
{
    *(bool *)XML_GetUserData((XML_Parser)parser) = strcmp(without_prefix(name), "svg") == 0;
    XML_StopParser(parser, XML_FALSE);
}

bool svg_is_file(Text file)
{
    /* A root that is malformed counts too, so that reading can say what is wrong with it. */
    bool is_svg = text_starts_with(text_trim(file), "<svg");
    XML_Parser parser = is_svg ? NULL : XML_ParserCreate(NULL);
    if (!parser)
        return is_svg;
    XML_SetUserData(parser, &is_svg);
    XML_UseParserAsHandlerArg(parser);
    XML_SetStartElementHandler(parser, note_root);
    parse(parser, (Text){file.start, file.start + min_size(text_length(file), 1 << 16)});
    XML_ParserFree(parser);
    return is_svg;
}

void svg_tree_parse(SvgTree *tree, Sketch *sketch, Text file)
{
    *tree = (SvgTree){.sketch = sketch};
    Builder builder = {.tree = tree, .parser = XML_ParserCreate(NULL)};
    if (!builder.parser) {
        SKETCH_FAIL(sketch, NO_MEMORY, "out of memory");
        return;
    }
    XML_SetUserData(builder.parser, &builder);
    XML_SetElementHandler(builder.parser, open_element, close_element);
    XML_SetCharacterDataHandler(builder.parser, add_characters);
    if (!parse(builder.parser, file))
        SKETCH_FAIL(sketch, DAMAGED, "line %lu: the XML is damaged (%s); save the drawing again",
                    (unsigned long)XML_GetCurrentLineNumber(builder.parser),
                    XML_ErrorString(XML_GetErrorCode(builder.parser)));
    XML_ParserFree(builder.parser);
    if (tree->style_sheet_length > 0)
        list_rules(tree);
}

void svg_tree_clear(SvgTree *tree)
{
    for (SvgElement *element = tree->root, *next; element; element = next) {
        next = element->next;
        reticle_free(element);
    }
    reticle_scratch_clear(&tree->style_sheet);
    reticle_scratch_clear(&tree->rules);
}

Text svg_attribute(const SvgElement *element, const char *name)
{
    for (size_t i = 0; i < element->n_attributes; i++)
        if (strcmp(element->attributes[2 * i], name) == 0)
            return text_trim(text_of(element->attributes[2 * i + 1]));
    return text_of("");
}

static bool are_equal(Text a, Text b)
{
    return text_length(a) == text_length(b) && memcmp(a.start, b.start, text_length(a)) == 0;
}

/* Sets `*value` to the last declaration of a property. Returns whether there is one. */
static bool find_declaration(Text declarations, const char *name, Text *value)
{
    bool is_found = false;
    while (declarations.start < declarations.end) {
        Text declaration = text_split(&declarations, ';');
        if (text_is(text_split(&declaration, ':'), name)) {
            *value = text_split(&declaration, '!');
            is_found = true;
        }
    }
    return is_found;
}

/* Returns how specifically a selector names the element, or 0 if it does not. The selectors that
 * drawing programs write are known: "*", "path", ".cut", "path.cut" and "#outline". */
static int specificity_of(Text selector, const SvgElement *element, Text classes)
{
    if (text_starts_with(selector, "#"))
        return element->id &&
                       are_equal((Text){selector.start + 1, selector.end}, text_of(element->id))
                   ? 5
                   : 0;
    const Text name = text_split(&selector, '.');
    const bool is_named = are_equal(name, text_of(element->name));
    if (!is_named && text_length(name) > 0 && !text_is(name, "*"))
        return 0;
    if (selector.start == selector.end)
        return 1 + is_named;
    while (classes.start < classes.end)
        if (are_equal(text_split(&classes, ' '), selector))
            return 3 + is_named;
    return 0;
}

Text svg_property(const SvgTree *tree, const SvgElement *element, const char *name, Text otherwise)
{
    Text value = svg_attribute(element, name);
    const Text classes = svg_attribute(element, "class"), style = svg_attribute(element, "style");
    const Rule *rules = tree->rules.data;
    int best = 1;
    for (size_t i = 0; i < tree->n_rules && !tree->sketch->failed; i++) {
        const int specificity = specificity_of(rules[i].selector, element, classes);
        sketch_spend(tree->sketch, 2 + (text_length(classes) + text_length(rules[i].selector)) / 4 +
                                       (specificity ? text_length(rules[i].declarations) : 0));
        if (specificity >= best && find_declaration(rules[i].declarations, name, &value))
            best = specificity;
    }
    sketch_spend(tree->sketch, 4 * element->n_attributes + text_length(style) / 2);
    find_declaration(style, name, &value);
    return value.start == value.end || text_is(value, "inherit") ? otherwise : value;
}

const SvgElement *svg_find(const SvgTree *tree, Text id)
{
    for (const SvgElement *element = tree->root; element && sketch_spend(tree->sketch, 2);
         element = element->next)
        if (element->id && strncmp(element->id, id.start, text_length(id)) == 0 &&
            element->id[text_length(id)] == '\0')
            return element;
    return NULL;
}
