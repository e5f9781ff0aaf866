/* Builds a tree of Jansson values from the tokens of libcbor's streaming decoder. */
#include "cbortree.h"

#include <cbor.h>

/* These limits keep a damaged message from exhausting the stack or the memory. */
#define MAX_DEPTH 64
#define MAX_ITEMS 1000000
/* A tagged item becomes an object with the keys TAG and CONTENT, and a byte string an object with
 * the keys OFFSET and SIZE, or if it is in chunks with the key CHUNKS. No message can forge these
 * keys, because they are not valid UTF-8. */
#define TAG \
    "\xff"  \
    "tag"
#define CONTENT \
    "\xff"      \
    "content"
#define OFFSET \
    "\xff"     \
    "offset"
#define SIZE \
    "\xff"   \
    "size"
#define CHUNKS \
    "\xff"     \
    "_chunks"

/* The first bytes of the items that libcbor 0.8 refuses as unassigned: the tags 6 to 20, and the
 * simple values other than false, true, null and undefined. RFC 8949 allows them all. */
#define TAG_0 0xc0
#define TAG_6 0xc6
#define TAG_20 0xd4
#define SIMPLE_0 0xe0
#define SIMPLE_19 0xf3
#define SIMPLE_IN_NEXT_BYTE 0xf8
#define MIN_SIMPLE_IN_NEXT_BYTE 32

/* The head of one CBOR item: a scalar value, or the start of a container. */
typedef struct {
    enum {
        SCALAR,
        ARRAY,
        MAP,
        TAGGED,
        CHUNKED_TEXT,  /* a text string of indefinite length */
        CHUNKED_BYTES, /* a byte string of indefinite length */
        BREAK          /* the end of an item of indefinite length */
    } kind;
    bool indefinite;
    uint64_t number; /* of items, or of the tag */
    json_t *scalar;  /* NULL stands for null */
} Token;

typedef struct {
    const guint8 *start, *at, *end;
    struct cbor_callbacks callbacks;
    Token token;
    size_t n_items;
    ReticleError *error;
    bool failed;
} Decoder;

/* These define libcbor's callbacks, with and without a value. Each stores one token. */
#define CALLBACK(name, Type, ...)                           \
    static void on_##name(void *decoder, Type value)        \
    {                                                       \
        ((Decoder *)decoder)->token = (Token){__VA_ARGS__}; \
    }
#define INTEGERS(bits)                                                         \
    CALLBACK(uint##bits, uint##bits##_t, .scalar = make_integer(value, false)) \
    CALLBACK(negint##bits, uint##bits##_t, .scalar = make_integer(value, true))
#define PLAIN_CALLBACK(name, ...)                           \
    static void on_##name(void *decoder)                    \
    {                                                       \
        ((Decoder *)decoder)->token = (Token){__VA_ARGS__}; \
    }

/* CBOR stores a negative integer n as -1 - n. A value beyond 64 signed bits becomes a real. */
static json_t *make_integer(uint64_t value, bool negative)
{
    if (value > G_MAXINT64)
        return json_real(negative ? -(double)value : (double)value);
    return json_integer(negative ? -1 - (json_int_t)value : (json_int_t)value);
}

INTEGERS(8)
INTEGERS(16)
INTEGERS(32)
INTEGERS(64)
CALLBACK(float, float, .scalar = json_real(value))
CALLBACK(double, double, .scalar = json_real(value))
CALLBACK(boolean, bool, .scalar = json_boolean(value))
CALLBACK(array, size_t, .kind = ARRAY, .number = value)
CALLBACK(map, size_t, .kind = MAP, .number = value)
CALLBACK(tag, uint64_t, .kind = TAGGED, .number = value)
PLAIN_CALLBACK(open_array, .kind = ARRAY, .indefinite = true)
PLAIN_CALLBACK(open_map, .kind = MAP, .indefinite = true)
PLAIN_CALLBACK(chunked_text, .kind = CHUNKED_TEXT, .indefinite = true)
PLAIN_CALLBACK(chunked_bytes, .kind = CHUNKED_BYTES, .indefinite = true)
PLAIN_CALLBACK(break, .kind = BREAK)

static bool is_within(const Decoder *decoder, cbor_data data, size_t size)
{
    return size <= (size_t)(decoder->end - data);
}

static void on_text(void *context, cbor_data data, size_t size)
{
    Decoder *decoder = context;
    decoder->token.scalar =
        is_within(decoder, data, size) ? json_stringn((const char *)data, size) : NULL;
}

static void on_bytes(void *context, cbor_data data, size_t size)
{
    Decoder *decoder = context;
    if (!is_within(decoder, data, size))
        return;
    decoder->token.scalar = json_object();
    json_object_set_new_nocheck(decoder->token.scalar, OFFSET, json_integer(data - decoder->start));
    json_object_set_new_nocheck(decoder->token.scalar, SIZE, json_integer((json_int_t)size));
}

static struct cbor_callbacks make_callbacks(void)
{
    struct cbor_callbacks all = cbor_empty_callbacks;
    all.uint8 = on_uint8;
    all.uint16 = on_uint16;
    all.uint32 = on_uint32;
    all.uint64 = on_uint64;
    all.negint8 = on_negint8;
    all.negint16 = on_negint16;
    all.negint32 = on_negint32;
    all.negint64 = on_negint64;
    all.float2 = all.float4 = on_float;
    all.float8 = on_double;
    all.boolean = on_boolean;
    all.string = on_text;
    all.byte_string = on_bytes;
    all.string_start = on_chunked_text;
    all.byte_string_start = on_chunked_bytes;
    all.array_start = on_array;
    all.indef_array_start = on_open_array;
    all.map_start = on_map;
    all.indef_map_start = on_open_map;
    all.tag = on_tag;
    all.indef_break = on_break;
    return all;
}

/* Records the first failure only, which is the cause of any later ones. */
static void fail(Decoder *decoder, const char *how)
{
    if (!decoder->failed)
        reticle_error_set(decoder->error, RETICLE_ERROR_DAMAGED,
                          "the CBOR message %s, at byte %td of %td", how,
                          decoder->at - decoder->start, decoder->end - decoder->start);
    decoder->failed = true;
}

/* Decodes the next token from `left` bytes, of which there is at least one. A simple value that has
 * no meaning reads as null. */
static struct cbor_decoder_result decode_token(Decoder *decoder, size_t left)
{
    const guint8 first = decoder->at[0];
    struct cbor_decoder_result result = {.status = CBOR_DECODER_FINISHED, .read = 1};
    if (first >= TAG_6 && first <= TAG_20)
        on_tag(decoder, first - TAG_0);
    else if (first == SIMPLE_IN_NEXT_BYTE && left > 1 && decoder->at[1] >= MIN_SIMPLE_IN_NEXT_BYTE)
        result.read = 2;
    else if (first < SIMPLE_0 || first > SIMPLE_19)
        result = cbor_stream_decode(decoder->at, left, &decoder->callbacks, decoder);
    return result;
}

/* After a failure every token is a BREAK, which unwinds read_item(). */
static Token next_token(Decoder *decoder)
{
    decoder->token = (Token){0};
    const size_t left = (size_t)(decoder->end - decoder->at);
    struct cbor_decoder_result result = {.status = CBOR_DECODER_NEDATA};
    if (left > 0)
        result = decode_token(decoder, left);
    if (result.status != CBOR_DECODER_FINISHED || result.read == 0 || result.read > left)
        fail(decoder, result.status == CBOR_DECODER_ERROR ? "is damaged" : "is cut off");
    else if (++decoder->n_items > MAX_ITEMS)
        fail(decoder, "has over " G_STRINGIFY(MAX_ITEMS) " items");
    else
        decoder->at += result.read;
    if (!decoder->failed)
        return decoder->token;
    json_decref(decoder->token.scalar);
    return (Token){.kind = BREAK};
}

/* Returns the text that an array of chunks makes, or null if a chunk is no valid text. */
static json_t *join_text(const json_t *chunks)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(chunks); i++) {
        const json_t *chunk = json_array_get(chunks, i);
        if (!json_is_string(chunk))
            return json_null();
        g_string_append_len(text, json_string_value(chunk), (gssize)json_string_length(chunk));
    }
    return json_stringn_nocheck(text->str, text->len);
}

/* Reads one item with all that it contains. Returns NULL at a BREAK, which is a failure unless
 * `may_break`. */
static json_t *read_item(Decoder *decoder, int depth, bool may_break)
{
    if (depth > MAX_DEPTH)
        fail(decoder, "is nested over " G_STRINGIFY(MAX_DEPTH) " deep");
    const Token token = next_token(decoder);
    if (token.kind == BREAK && !may_break)
        fail(decoder, "is damaged");
    if (token.kind == BREAK)
        return NULL;
    if (token.kind == SCALAR)
        return token.scalar ? token.scalar : json_null();
    json_t *container = token.kind == MAP || token.kind == TAGGED ? json_object() : json_array();
    if (token.kind == TAGGED) {
        json_object_set_new_nocheck(container, TAG, make_integer(token.number, false));
        json_object_set_new_nocheck(container, CONTENT, read_item(decoder, depth + 1, false));
        return container;
    }
    for (uint64_t i = 0; !decoder->failed && (token.indefinite || i < token.number); i++) {
        g_autoptr(json_t) item = read_item(decoder, depth + 1, token.indefinite);
        g_autoptr(json_t) value =
            item && token.kind == MAP ? read_item(decoder, depth + 1, false) : NULL;
        if (!item)
            break;
        if (token.kind != MAP)
            json_array_append(container, item);
        else if (json_is_string(item))
            json_object_set(container, json_string_value(item), value);
    }
    if (token.kind == CHUNKED_TEXT) {
        g_autoptr(json_t) chunks = container;
        return join_text(chunks);
    }
    if (token.kind == CHUNKED_BYTES) {
        json_t *string = json_object();
        json_object_set_new_nocheck(string, CHUNKS, container);
        return string;
    }
    return container;
}

json_t *cbor_tree_read(GBytes *bytes, bool *complete, ReticleError *error)
{
    gsize size;
    const guint8 *data = g_bytes_get_data(bytes, &size);
    Decoder decoder = {.start = data,
                       .at = data,
                       .end = data + size,
                       .callbacks = make_callbacks(),
                       .error = error};
    json_t *tree = read_item(&decoder, 0, false);
    if (decoder.at != decoder.end)
        fail(&decoder, "goes on after its end");
    *complete = !decoder.failed;
    return tree;
}

const json_t *cbor_tree_untag(const json_t *value, gint64 *tag)
{
    *tag = json_integer_value(json_object_get(value, TAG));
    return json_object_get(value, CONTENT);
}

/* Returns a byte string of definite length as a slice of `bytes`, and NULL for any other value. */
static GBytes *slice_bytes(const json_t *value, GBytes *bytes)
{
    const json_t *offset = json_object_get(value, OFFSET);
    if (!offset)
        return NULL;
    return g_bytes_new_from_bytes(bytes, (gsize)json_integer_value(offset),
                                  (gsize)json_integer_value(json_object_get(value, SIZE)));
}

GBytes *cbor_tree_bytes(const json_t *value, GBytes *bytes)
{
    const json_t *chunks = json_object_get(value, CHUNKS);
    if (!chunks)
        return slice_bytes(value, bytes);
    g_autoptr(GString) joined = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(chunks); i++) {
        g_autoptr(GBytes) chunk = slice_bytes(json_array_get(chunks, i), bytes);
        if (!chunk)
            return NULL;
        g_string_append_len(joined, g_bytes_get_data(chunk, NULL), (gssize)g_bytes_get_size(chunk));
    }
    return g_string_free_to_bytes(g_steal_pointer(&joined));
}
