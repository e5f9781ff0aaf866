/* Allocation, errors, preconditions, the choice of tier, sentinels and narrowing to 8 bits. */
#include <math.h>
#include <string.h>

#include "check.h"
#include "core/convert.h"
#include "core/cpu.h"
#include "core/memory.h"
#include "core/tiers.h"

static void allocation_is_aligned_and_checked(Check *check)
{
    for (size_t size = 0; size < 9000000; size = 3 * size + 1) {
        void *memory = reticle_alloc(size, 1, NULL);
        CHECK(memory && (uintptr_t)memory % RETICLE_ALIGNMENT == 0);
        reticle_free(memory);
    }
    ReticleError error;
    CHECK(!reticle_alloc(SIZE_MAX / 2 + 2, 2, &error) && error.code == RETICLE_ERROR_TOO_LARGE);
    CHECK(!reticle_alloc((size_t)1 << 60, 1, &error) && error.code == RETICLE_ERROR_NO_MEMORY);
    CHECK(!reticle_image_check_size(65536, 65536, &error) && error.code == RETICLE_ERROR_TOO_LARGE);
    CHECK(!reticle_image_check_size(0, 5, &error) &&
          reticle_image_check_size(32768, 32768, &error));

    ReticleScratch list = {0};
    for (int n = 1; n < 1000; n++)
        ((int *)reticle_scratch_extend(&list, (size_t)n, sizeof(int), NULL))[n - 1] = n;
    for (int n = 1; n < 1000; n++)
        CHECK(((int *)list.data)[n - 1] == n);
    reticle_scratch_clear(&list);
}

static void the_cap_lowers_the_tier(Check *check)
{
    ReticleError error;
    CHECK(reticle_cpu_set_cap("avx2", &error) &&
          !(reticle_cpu_flags() & (RETICLE_CPU_AVX512 | RETICLE_CPU_GFNI)));
    CHECK(reticle_cpu_set_cap("c", &error) && reticle_cpu_flags() == 0);
    CHECK(!reticle_cpu_set_cap("sse9", &error) && strstr(error.message, "sse9") &&
          reticle_cpu_flags() == 0);
}

static void scalar_code_avoids_avx512_without_gfni(Check *check)
{
    const unsigned avx2 = RETICLE_CPU_ORC | RETICLE_CPU_AVX2, no_gfni = avx2 | RETICLE_CPU_AVX512,
                   all = no_gfni | RETICLE_CPU_GFNI;
    CHECK(cpu_tiers_for_scalar_code(no_gfni, ~0U) == avx2);
    CHECK(cpu_tiers_for_scalar_code(no_gfni, no_gfni) == no_gfni);
    CHECK(cpu_tiers_for_scalar_code(all, ~0U) == all);
    CHECK(cpu_tiers_for_scalar_code(all, avx2) == avx2);
    CHECK(reticle_cpu_set_cap("avx512-nogfni", NULL) &&
          cpu_flags_for_scalar_code() == reticle_cpu_flags());
}

/* Fills `error`, and returns the line that does so. */
static int raise_error(ReticleError *error, const char *message)
{
    return reticle_error_set(error, RETICLE_ERROR_READ, "%s", message), __LINE__;
}

static bool came_from_raise_error(const ReticleError *error, int line)
{
    const char *file, *function;
    return reticle_error_origin(error, &file, &function) == line &&
           strstr(file, "tests/kernels/core.c") && strstr(file, "../") != file &&
           strcmp(function, "raise_error") == 0;
}

static void an_error_keeps_its_origin_when_prefixed_or_copied(Check *check)
{
    ReticleError error;
    const int line = raise_error(&error, "the cause");
    CHECK(came_from_raise_error(&error, line));
    reticle_error_prefix(&error, "frame %d", 7);
    CHECK(!RETICLE_FAIL_IN(&error, "a file"));
    const ReticleError copy = error;
    memset(&error, 0xff, sizeof error);
    CHECK(copy.code == RETICLE_ERROR_READ && came_from_raise_error(&copy, line));
    CHECK(strcmp(copy.message, "a file: frame 7: the cause") == 0);
}

static void a_library_error_names_the_function_that_raised_it(Check *check)
{
    ReticleError error;
    ReticleImage image;
    const char *file, *function;
    CHECK(!reticle_image_alloc(&image, 0, 5, RETICLE_FORMAT_U8, &error));
    CHECK(reticle_error_origin(&error, &file, &function) > 0);
    CHECK(strstr(file, "kernels/core/image.c") &&
          strcmp(function, "reticle_image_check_size") == 0);
}

static void long_text_leaves_the_cause_and_the_origin(Check *check)
{
    char text[5000] = {0};
    memset(text, 'x', sizeof text - 1);
    ReticleError error;
    const int line = raise_error(&error, "the cause");
    reticle_error_prefix(&error, "%s", text);
    CHECK(error.code == RETICLE_ERROR_READ && strstr(error.message, "xxx: the cause"));
    CHECK(came_from_raise_error(&error, line));

    raise_error(&error, text);
    const size_t longest = strlen(error.message);
    CHECK(longest > 1800 && strspn(error.message, "x") == longest);
    CHECK(came_from_raise_error(&error, line));
    for (int i = 0; i < 3; i++)
        reticle_error_prefix(&error, "%s", text);
    CHECK(strlen(error.message) == longest && came_from_raise_error(&error, line));
}

static void a_long_origin_keeps_the_end_of_its_path(Check *check)
{
    char name[300] = {0};
    memset(name, 'x', sizeof name - 1);
    memcpy(name + sizeof name - sizeof "/end.c", "/end.c", sizeof "/end.c");
    ReticleError error;
    const char *file, *function;
    reticle_error_set_at(&error, name, 12, name, RETICLE_ERROR_READ, "the cause");
    CHECK(reticle_error_origin(&error, &file, &function) == 12);
    CHECK(strstr(file, "xxx/end.c") && strstr(name, function) == name && *function);
    CHECK(strcmp(error.message, "the cause") == 0);
}

static void an_error_filled_without_the_macro_has_no_origin(Check *check)
{
    const char *file = NULL, *function = NULL;
    ReticleError error = {RETICLE_ERROR_READ, "by hand"};
    reticle_error_prefix(&error, "context");
    CHECK(reticle_error_origin(&error, &file, &function) == 0);
    CHECK(strcmp(error.message, "context: by hand") == 0);

    /* An application's own text may fill the whole array. */
    memset(error.message, 'x', sizeof error.message - 1);
    CHECK(reticle_error_origin(&error, &file, &function) == 0);
    reticle_error_prefix(&error, "context");
    CHECK(reticle_error_origin(&error, &file, &function) == 0);

    /* Bindings call the function, which must drop the origin of an earlier error. */
    raise_error(&error, "earlier");
    (reticle_error_set)(&error, RETICLE_ERROR_WRITE, "from a binding");
    CHECK(reticle_error_origin(&error, &file, &function) == 0 && !file && !function);
}

static void copy_between_different_sizes(Check *check)
{
    const ReticleImage small = check_image(check, 4, 4, RETICLE_FORMAT_U8),
                       large = check_image(check, 5, 4, RETICLE_FORMAT_U8);
    reticle_convert_copy(&small, &large);
}

static void a_violated_precondition_aborts(Check *check)
{
#ifdef NDEBUG
    check_skip("this build has no assertions");
#endif
    CHECK(check_aborts(check, copy_between_different_sizes, "same_size(source, destination)"));
}

static void an_unknown_format_or_tier_is_refused(Check *check)
{
    ReticleError error;
    ReticleImage image;
    ReticleSentinel sentinel;
    CHECK(!reticle_image_alloc(&image, 1, 1, RETICLE_N_FORMATS, &error) && !image.data &&
          strstr(error.message, "8 is not a pixel format"));
    CHECK(!reticle_sentinel_parse("1", (ReticleFormat)-1, &sentinel, &error) &&
          strstr(error.message, "-1 is not a pixel format"));
    CHECK(!reticle_cpu_set_cap(NULL, &error) && error.code == RETICLE_ERROR_INVALID);
}

static void sentinels_are_parsed_strictly(Check *check)
{
    ReticleSentinel sentinel;
    CHECK(reticle_sentinel_parse("-32768", RETICLE_FORMAT_S16, &sentinel, NULL) &&
          sentinel.enabled && sentinel.value == -32768);
    CHECK(reticle_sentinel_parse("4294967295", RETICLE_FORMAT_U32, &sentinel, NULL) &&
          sentinel.value == UINT32_MAX);
    CHECK(reticle_sentinel_parse("none", RETICLE_FORMAT_U8, &sentinel, NULL) && !sentinel.enabled);
    const char *const refused[] = {"", "256", "-1", "0x10", "12abc", "1.5", "99999999999999999999"};
    for (size_t i = 0; i < N_ELEMENTS(refused); i++)
        CHECK_THAT(!reticle_sentinel_parse(refused[i], RETICLE_FORMAT_U8, &sentinel, NULL),
                   "took \"%s\"", refused[i]);
}

static void ten_bit_data_keeps_its_contrast(Check *check)
{
    /* The row has one hot pixel and one dead pixel. */
    uint16_t wide[] = {40, 40, 550, 65535, 550, 0, 550, 1060, 1060};
    uint8_t narrow[N_ELEMENTS(wide)];
    const ReticleImage source = reticle_image_packed(wide, N_ELEMENTS(wide), 1, RETICLE_FORMAT_U16),
                       destination =
                           reticle_image_packed(narrow, N_ELEMENTS(wide), 1, RETICLE_FORMAT_U8);
    CHECK(reticle_convert_to_8bit(&source, &destination, 1) == 0.25F);
    CHECK(memcmp(narrow, (uint8_t[]){0, 0, 128, 255, 128, 0, 128, 255, 255}, sizeof narrow) == 0);
}

static void narrowing_applies_the_gain_that_it_returns(Check *check)
{
    const int width = check_awkward(check, 200) + 3, height = check_awkward(check, 300),
              span = (1 << (4 + check->round % 13)) - 1,
              low = check_int(check, 0, UINT16_MAX - span);
    const ReticleImage wide = check_image(check, width, height, RETICLE_FORMAT_U16),
                       narrow = check_image(check, width, height, RETICLE_FORMAT_U8);
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++)
            PIXEL(&wide, UnalignedU16, x, y) =
                (uint16_t)(low + (x < 4 ? x / 2 * span : check_int(check, 0, span)));
    const float gain = reticle_convert_to_8bit(&wide, &narrow, check->n_threads);
    check_record_image(&narrow);
    CHECK(gain <= 1 && gain * (float)max_int(span, UINT8_MAX) > 254);
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++)
            CHECK(fabsf((float)(PIXEL(&wide, UnalignedU16, x, y) - low) * gain -
                        (float)PIXEL(&narrow, uint8_t, x, y)) <= 1);
}

static const CheckCase core_cases[] = {
    {"core: allocation is aligned and checked", allocation_is_aligned_and_checked, 0},
    {"core: the cap lowers the tier", the_cap_lowers_the_tier, 0},
    {"core: scalar code avoids AVX-512 without GFNI", scalar_code_avoids_avx512_without_gfni, 0},
    {"core: an error keeps its origin when prefixed or copied",
     an_error_keeps_its_origin_when_prefixed_or_copied, 0},
    {"core: a library error names the function that raised it",
     a_library_error_names_the_function_that_raised_it, 0},
    {"core: long text leaves the cause and the origin", long_text_leaves_the_cause_and_the_origin,
     0},
    {"core: a long origin keeps the end of its path", a_long_origin_keeps_the_end_of_its_path, 0},
    {"core: an error filled without the macro has no origin",
     an_error_filled_without_the_macro_has_no_origin, 0},
    {"core: a violated precondition aborts", a_violated_precondition_aborts, 0},
    {"core: an unknown format or tier is refused", an_unknown_format_or_tier_is_refused, 0},
    {"core: sentinels are parsed strictly", sentinels_are_parsed_strictly, 0},
    {"core: 10-bit data keeps its contrast", ten_bit_data_keeps_its_contrast, 0},
    {"core: narrowing applies the gain that it returns", narrowing_applies_the_gain_that_it_returns,
     39},
    {0},
};
CHECK_REGISTER(core_cases)
