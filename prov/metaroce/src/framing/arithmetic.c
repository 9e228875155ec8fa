/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "framing/arithmetic.h"

#include <string.h>

/* Integers are widened, so that one piece of code serves every size and nothing overflows. */
#ifdef __SIZEOF_INT128__
typedef unsigned __int128 word;
#else
typedef uint64_t word;
#endif

enum family {
	SIGNED = 1,
	UNSIGNED,
	REAL,
	COMPLEX,
};

/* How one value stands to another. A NaN is none of these. */
enum {
	LESS = 1 << 0,
	EQUAL = 1 << 1,
	GREATER = 1 << 2,
};

union element {
	word integer;
	float f;
	double d;
	long double l;
	float _Complex fc;
	double _Complex dc;
	long double _Complex lc;
};

static const struct {
	uint8_t family;
	uint8_t size;
} types[] = {
	[FI_INT8] = {SIGNED, 1},
	[FI_UINT8] = {UNSIGNED, 1},
	[FI_INT16] = {SIGNED, 2},
	[FI_UINT16] = {UNSIGNED, 2},
	[FI_INT32] = {SIGNED, 4},
	[FI_UINT32] = {UNSIGNED, 4},
	[FI_INT64] = {SIGNED, 8},
	[FI_UINT64] = {UNSIGNED, 8},
	[FI_FLOAT] = {REAL, sizeof(float)},
	[FI_DOUBLE] = {REAL, sizeof(double)},
	[FI_FLOAT_COMPLEX] = {COMPLEX, sizeof(float _Complex)},
	[FI_DOUBLE_COMPLEX] = {COMPLEX, sizeof(double _Complex)},
	[FI_LONG_DOUBLE] = {REAL, sizeof(long double)},
	[FI_LONG_DOUBLE_COMPLEX] = {COMPLEX, sizeof(long double _Complex)},
#ifdef __SIZEOF_INT128__
	[FI_INT128] = {SIGNED, 16},
	[FI_UINT128] = {UNSIGNED, 16},
#endif
};

size_t mroce_arithmetic_size(unsigned int datatype, unsigned int op)
{
	bool bitwise = op == FI_BOR || op == FI_BAND || op == FI_BXOR || op == FI_MSWAP;
	bool ordered = op == FI_MIN || op == FI_MAX || (op >= FI_CSWAP_LE && op <= FI_CSWAP_GT);

	if (datatype >= MROCE_COUNT(types) || op > FI_MSWAP ||
	    (bitwise && types[datatype].family >= REAL) ||
	    (ordered && types[datatype].family == COMPLEX))
		return 0;
	return types[datatype].size;
}

/* Where an element's bytes lie in the union: an integer's are the low ones of the word. */
static size_t offset_of(enum fi_datatype datatype)
{
	bool big_endian = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__;

	return big_endian && types[datatype].family < REAL ? sizeof(word) - types[datatype].size
							   : 0;
}

static union element load(enum fi_datatype datatype, const void *from)
{
	union element element;

	memset(&element, 0, sizeof(element));
	if (from)
		memcpy((char *)&element + offset_of(datatype), from, types[datatype].size);
	return element;
}

/*
 * Widening a floating-point value is exact, so comparisons need only the widest type. A real value
 * reads as a complex one, since load zeroes what would be its imaginary part.
 */
static long double _Complex widen(enum fi_datatype datatype, const union element *element)
{
	if (datatype == FI_FLOAT || datatype == FI_FLOAT_COMPLEX)
		return element->fc;
	return datatype == FI_DOUBLE || datatype == FI_DOUBLE_COMPLEX ? element->dc : element->lc;
}

static unsigned int relate(enum fi_datatype datatype, const union element *a,
			   const union element *b)
{
	word sign;

	if (types[datatype].family >= REAL) {
		long double _Complex x = widen(datatype, a);
		long double _Complex y = widen(datatype, b);

		return (__real__ x < __real__ y ? LESS : 0) | (x == y ? EQUAL : 0) |
		       (__real__ x > __real__ y ? GREATER : 0);
	}
	if (a->integer == b->integer)
		return EQUAL;
	sign = (word)(types[datatype].family == SIGNED) << (8 * types[datatype].size - 1);
	return (a->integer ^ sign) < (b->integer ^ sign) ? LESS : GREATER;
}

static bool truth(enum fi_datatype datatype, const union element *element)
{
	return types[datatype].family >= REAL ? widen(datatype, element) != 0 : element->integer;
}

static void set_truth(enum fi_datatype datatype, union element *element, bool value)
{
	memset(element, 0, sizeof(*element));
	if (datatype == FI_FLOAT || datatype == FI_FLOAT_COMPLEX)
		element->f = value;
	else if (datatype == FI_DOUBLE || datatype == FI_DOUBLE_COMPLEX)
		element->d = value;
	else if (types[datatype].family >= REAL)
		element->l = value;
	else
		element->integer = value;
}

/* In the datatype's own precision, as the target's CPU would. */
static void calculate(enum fi_datatype datatype, bool sum, union element *a, const union element *b)
{
#define CALCULATE(member) (a->member = sum ? a->member + b->member : a->member * b->member)
	switch (datatype) {
	case FI_FLOAT:
		CALCULATE(f);
		break;
	case FI_DOUBLE:
		CALCULATE(d);
		break;
	case FI_LONG_DOUBLE:
		CALCULATE(l);
		break;
	case FI_FLOAT_COMPLEX:
		CALCULATE(fc);
		break;
	case FI_DOUBLE_COMPLEX:
		CALCULATE(dc);
		break;
	case FI_LONG_DOUBLE_COMPLEX:
		CALCULATE(lc);
		break;
	default:
		CALCULATE(integer);
		break;
	}
#undef CALCULATE
}

/* For an op that either stores its operand or does nothing: which. */
static bool stores(enum fi_datatype datatype, enum fi_op op, const union element *target,
		   const union element *operand, const union element *compare)
{
	static const uint8_t wanted[] = {
		[FI_MIN] = LESS,	 [FI_MAX] = GREATER,
		[FI_CSWAP] = EQUAL,	 [FI_CSWAP_LE] = LESS | EQUAL,
		[FI_CSWAP_LT] = LESS,	 [FI_CSWAP_GE] = GREATER | EQUAL,
		[FI_CSWAP_GT] = GREATER,
	};
	unsigned int relation =
		relate(datatype, mroce_arithmetic_compares(op) ? compare : operand, target);

	if (op == FI_CSWAP_NE)
		return !(relation & EQUAL);
	return op == FI_ATOMIC_WRITE || relation & wanted[op];
}

void mroce_arithmetic_apply(enum fi_datatype datatype, enum fi_op op, void *target,
			    const void *operand, const void *compare)
{
	union element a = load(datatype, target);
	union element b = load(datatype, operand);
	union element c = load(datatype, compare);

	switch (op) {
	case FI_SUM:
	case FI_PROD:
		calculate(datatype, op == FI_SUM, &a, &b);
		break;
	case FI_LOR:
		set_truth(datatype, &a, truth(datatype, &a) || truth(datatype, &b));
		break;
	case FI_LAND:
		set_truth(datatype, &a, truth(datatype, &a) && truth(datatype, &b));
		break;
	case FI_LXOR:
		set_truth(datatype, &a, truth(datatype, &a) != truth(datatype, &b));
		break;
	case FI_BOR:
		a.integer |= b.integer;
		break;
	case FI_BAND:
		a.integer &= b.integer;
		break;
	case FI_BXOR:
		a.integer ^= b.integer;
		break;
	case FI_MSWAP:
		a.integer = (b.integer & c.integer) | (a.integer & ~c.integer);
		break;
	default:
		if (stores(datatype, op, &a, &b, &c))
			memcpy(target, operand, types[datatype].size);
		return;
	}
	memcpy(target, (char *)&a + offset_of(datatype), types[datatype].size);
}
