/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The edges of each datatype, which the tests through the API pass over. */
#include "framing/arithmetic.h"

#include <math.h>

#include "test/util/expect.h"

/* Whether op turns target into wanted. */
#define GIVES(type, datatype, op, target, operand, compare, wanted)                                \
	do {                                                                                       \
		type values[] = {target, operand, compare, wanted};                                \
		mroce_arithmetic_apply(datatype, op, &values[0], &values[1], &values[2]);          \
		EXPECT(values[0] == values[3]);                                                    \
	} while (0)

Test(arithmetic, integers_wrap_and_keep_their_sign)
{
	GIVES(int8_t, FI_INT8, FI_SUM, 127, 1, 0, -128);
	GIVES(int8_t, FI_INT8, FI_MIN, 1, -1, 0, -1);
	GIVES(uint8_t, FI_UINT8, FI_MIN, 1, 255, 0, 1);
	GIVES(int16_t, FI_INT16, FI_PROD, -300, 100, 0, -30000);
	GIVES(int64_t, FI_INT64, FI_MAX, INT64_MIN, INT64_MAX, 0, INT64_MAX);
	GIVES(int32_t, FI_INT32, FI_CSWAP_LT, 0, 9, -1, 9);
	GIVES(uint32_t, FI_UINT32, FI_CSWAP_LT, 0, 9, UINT32_MAX, 0);
	GIVES(uint16_t, FI_UINT16, FI_MSWAP, 0xaaaa, 0x5555, 0x0ff0, 0xa55a);
}

#ifdef __SIZEOF_INT128__
Test(arithmetic, a_carry_crosses_64_bits)
{
	GIVES(__int128, FI_INT128, FI_SUM, UINT64_MAX, 1, 0, (__int128)1 << 64);
	GIVES(__int128, FI_INT128, FI_MIN, UINT64_MAX, -1, 0, -1);
}
#endif

Test(arithmetic, reals_compare_by_value)
{
	GIVES(float, FI_FLOAT, FI_CSWAP, -0.0F, 2, 0.0F, 2);
	GIVES(float, FI_FLOAT, FI_LOR, -0.0F, 0, 0, 0);
	GIVES(double, FI_DOUBLE, FI_MAX, 1, NAN, 0, 1);
	GIVES(double, FI_DOUBLE, FI_CSWAP_NE, 1, 2, NAN, 2);
	GIVES(long double, FI_LONG_DOUBLE, FI_LXOR, 0.5, 0, 0, 1);
}

Test(arithmetic, complex_numbers_have_two_parts_and_no_order)
{
	const double _Complex i = __builtin_complex(0.0, 1.0);

	GIVES(double _Complex, FI_DOUBLE_COMPLEX, FI_PROD, i, i, 0, -1);
	GIVES(float _Complex, FI_FLOAT_COMPLEX, FI_LAND, i, i, 0, 1);
	GIVES(long double _Complex, FI_LONG_DOUBLE_COMPLEX, FI_CSWAP, 1 + i, 5, 1, 1 + i);
	EXPECT_EQ(mroce_arithmetic_size(FI_DOUBLE_COMPLEX, FI_MIN), 0);
	EXPECT_EQ(mroce_arithmetic_size(FI_DOUBLE, FI_BOR), 0);
	EXPECT_EQ(mroce_arithmetic_size(FI_UINT128 + 1, FI_SUM), 0);
	EXPECT_EQ(mroce_arithmetic_size(FI_INT8, FI_MSWAP + 1), 0);
}
