/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The bytes of docs/framing.md. A change here needs a new version of the framing. */
#include "framing/frame.h"

#include "framing/credit.h"
#include "framing/hello.h"
#include "framing/local.h"
#include "framing/record.h"
#include "test/util/expect.h"

#define TAG 0x0102030405060708
#define DATA 0x1112131415161718
#define LENGTH 0x2122232425262728
#define ID 0x31323334
#define KEY 0x41424344

static const struct golden {
	struct mroce_frame frame;
	unsigned int lane;
	const char *hex;
} goldens[] = {
	{{.type = MROCE_FRAME_EAGER}, 0, "11 00 0000"},
	{{.type = MROCE_FRAME_EAGER, .flags = MROCE_FRAME_TAGGED, .credit = 2, .tag = 7},
	 0,
	 "11 01 0002 0000000000000007"},
	{{.type = MROCE_FRAME_EAGER,
	  .flags = MROCE_FRAME_DATA | MROCE_FRAME_ON_DELIVERY,
	  .data = DATA,
	  .id = ID},
	 0,
	 "11 06 0000 1112131415161718 31323334"},
	{{.type = MROCE_FRAME_EAGER, .flags = MROCE_FRAME_ON_MATCH, .id = ID},
	 0,
	 "11 08 0000 31323334"},
	{{.type = MROCE_FRAME_OFFER,
	  .flags = MROCE_FRAME_TAGGED | MROCE_FRAME_DATA,
	  .credit = 0xa1a2,
	  .tag = TAG,
	  .data = DATA,
	  .id = ID,
	  .length = LENGTH},
	 0,
	 "12 03 a1a2 0102030405060708 1112131415161718 31323334 2122232425262728"},
	{{.type = MROCE_FRAME_ACCEPT, .id = ID, .key = KEY, .length = LENGTH},
	 1,
	 "13 00 0000 31323334 41424344 2122232425262728"},
	{{.type = MROCE_FRAME_RECEIPT, .id = ID}, 1, "14 00 0000 31323334"},
	{{.type = MROCE_FRAME_CREDIT, .flags = MROCE_FRAME_THROTTLE, .credit = 64},
	 1,
	 "15 10 0040"},
	{{.type = MROCE_FRAME_WANT, .amount = 32768}, 1, "16 00 0000 00008000"},
	{{.type = MROCE_FRAME_RECALL}, 1, "17 00 0000"},
	{{.type = MROCE_FRAME_RETURN, .amount = 4096}, 1, "18 00 0000 00001000"},
	{{.type = MROCE_FRAME_RESET, .lane = 3, .psn = KEY}, 1, "19 00 0000 03 41424344"},
	{{.type = MROCE_FRAME_RESUME, .lane = 4, .psn = KEY}, 1, "1a 00 0000 04 41424344"},
	{{.type = MROCE_FRAME_NOTICE,
	  .flags = MROCE_FRAME_DATA,
	  .data = DATA,
	  .key = KEY,
	  .length = LENGTH,
	  .address = TAG},
	 3,
	 "1b 02 0000 1112131415161718 41424344 2122232425262728 0102030405060708"},
	{{.type = MROCE_FRAME_ATOMIC,
	  .flags = MROCE_FRAME_FETCH,
	  .id = ID,
	  .key = KEY,
	  .address = TAG,
	  .op = 2,
	  .datatype = 9,
	  .count = 0x80},
	 4,
	 "1c 20 0000 31323334 41424344 0102030405060708 02 09 0080"},
	{{.type = MROCE_FRAME_RESULT, .flags = MROCE_FRAME_REFUSED, .id = ID},
	 0,
	 "1d 40 0000 31323334"},
	{{.type = MROCE_FRAME_SHARE, .length = LENGTH, .address = TAG, .amount = ID},
	 1,
	 "1e 00 0000 2122232425262728 0102030405060708 31323334"},
};

Test(frame, each_type_has_its_bytes_and_its_lane)
{
	unsigned int seen = 0;

	for (size_t i = 0; i < MROCE_COUNT(goldens); i++) {
		uint8_t bytes[MROCE_FRAME_MAX];

		EXPECT_HEX(bytes, mroce_frame_encode(&goldens[i].frame, bytes), goldens[i].hex);
		EXPECT_EQ(mroce_frame_lane(goldens[i].frame.type), goldens[i].lane);
		seen |= 1U << goldens[i].frame.type;
	}
	EXPECT_EQ(seen, (1U << MROCE_FRAME_TYPES) - 2);
}

Test(frame, decoding_undoes_encoding_and_needs_every_byte)
{
	for (size_t i = 0; i < MROCE_COUNT(goldens); i++) {
		uint8_t bytes[MROCE_FRAME_MAX];
		size_t size = from_hex(bytes, goldens[i].hex);
		struct mroce_frame frame;

		for (size_t fewer = 0; fewer < size; fewer++)
			EXPECT_EQ(mroce_frame_decode(bytes, fewer, &frame), 0);
		EXPECT_EQ(mroce_frame_decode(bytes, size, &frame), size);
		EXPECT_HEX(bytes, mroce_frame_encode(&frame, bytes), goldens[i].hex);
	}
}

static size_t decode(const char *hex)
{
	uint8_t bytes[64];
	struct mroce_frame frame;

	return mroce_frame_decode(bytes, from_hex(bytes, hex), &frame);
}

Test(frame, what_the_format_forbids_is_refused)
{
	EXPECT_EQ(decode("11 00 0000 6869"), 4);
	/* Other versions, and unknown types. */
	EXPECT_EQ(decode("01 00 0000"), 0);
	EXPECT_EQ(decode("21 00 0000"), 0);
	EXPECT_EQ(decode("10 00 0000"), 0);
	EXPECT_EQ(decode("1f 00 0000"), 0);
	/* Another type's flag, both receipts, and a payload where none belongs. */
	EXPECT_EQ(decode("11 10 0000"), 0);
	EXPECT_EQ(decode("11 0c 0000 31323334"), 0);
	EXPECT_EQ(decode("15 00 0000 00"), 0);
}

static bool decode_hello(const char *hex, struct mroce_hello *hello)
{
	struct mroce_private data;

	data.length = (uint16_t)from_hex(data.bytes, hex);
	return mroce_hello_decode(&data, hello);
}

Test(frame, the_hello_has_its_bytes)
{
	struct mroce_private data;
	struct mroce_hello hello;

	mroce_hello_encode(&(struct mroce_hello){true, 16384, 0, false}, "hi", 2, &data);
	EXPECT_HEX(data.bytes, data.length, "01 01 0000 00004000 6869");
	EXPECT_HEX(mroce_hello_data(&data).iov_base, mroce_hello_data(&data).iov_len, "6869");
	EXPECT(decode_hello("01 fe ffff 00001000", &hello));
	EXPECT(!hello.framed && hello.copy_limit == 4096);
	EXPECT(!decode_hello("01 01 0000 000040", &hello));
	EXPECT(!decode_hello("02 01 0000 00004000", &hello));
	EXPECT(!decode_hello("01 01 0000 00000fff", &hello));
}

Test(frame, the_hello_of_version_2_adds_the_eager_limit_in_whole_kib)
{
	struct mroce_private data;
	struct mroce_hello hello;

	mroce_hello_encode(&(struct mroce_hello){true, 16384, 262144, false}, "hi", 2, &data);
	EXPECT_HEX(data.bytes, data.length, "01 01 0100 00004000 6869");
	mroce_hello_encode(&(struct mroce_hello){false, 5000, 5000, false}, NULL, 0, &data);
	EXPECT_HEX(data.bytes, data.length, "01 00 0004 00001388");
	EXPECT(decode_hello("01 01 0102 00004000", &hello));
	EXPECT(hello.framed && hello.copy_limit == 16384 && hello.eager_limit == 258 * 1024);
	EXPECT(decode_hello("01 01 0000 00004000", &hello));
	EXPECT_EQ(hello.eager_limit, 0);
}

Test(frame, the_hello_offers_shared_memory_in_bit_1)
{
	struct mroce_private data;
	struct mroce_hello hello;

	mroce_hello_encode(&(struct mroce_hello){true, 16384, 262144, true}, NULL, 0, &data);
	EXPECT_HEX(data.bytes, data.length, "01 03 0100 00004000");
	EXPECT(decode_hello("01 02 0100 00004000", &hello) && hello.shares && !hello.framed);
	EXPECT(decode_hello("01 fd 0100 00004000", &hello) && !hello.shares && hello.framed);
}

Test(frame, the_steps_of_a_share_have_their_numbers)
{
	static const enum mroce_share_step steps[] = {MROCE_SHARE_INVITE,     MROCE_SHARE_VISITED,
						      MROCE_SHARE_ADMITTED,   MROCE_SHARE_FAILED,
						      MROCE_SHARE_FORBIDDEN,  MROCE_SHARE_ELSEWHERE,
						      MROCE_SHARE_OTHER_USER, MROCE_SHARE_AT_LIMIT};

	for (size_t i = 0; i < MROCE_COUNT(steps); i++)
		EXPECT_EQ(steps[i], i);
}

Test(frame, a_record_has_its_bytes)
{
	static const struct {
		struct mroce_record record;
		const char *hex;
		bool valid;
	} records[] = {
		{{.header = 4}, "04 000000", true},
		{{.header = 32, .length = 0x010203}, "20 010203", true},
		{{.header = 12, .deferred = true, .length = 2048}, "8c 000800", true},
		{{.length = 0xffffff}, "00 ffffff", true},
		{{.header = 33}, "21 000000", false},
		{{.header = 12, .deferred = true, .length = 2047}, "8c 0007ff", false},
		{{.deferred = true, .length = 2048}, "80 000800", false},
		{{0}, "00 000000", false},
	};

	for (size_t i = 0; i < MROCE_COUNT(records); i++) {
		uint8_t bytes[MROCE_RECORD_SIZE];
		struct mroce_record record;

		mroce_record_encode(records[i].record, bytes);
		EXPECT_HEX(bytes, sizeof(bytes), records[i].hex);
		record = mroce_record_decode(bytes);
		EXPECT_EQ(record.header, records[i].record.header);
		EXPECT_EQ(record.deferred, records[i].record.deferred);
		EXPECT_EQ(record.length, records[i].record.length);
		EXPECT_EQ(mroce_record_valid(record), records[i].valid);
	}
}

Test(frame, both_sides_reckon_the_same_cost)
{
	EXPECT_EQ(MROCE_CREDIT_FLOOR, 4096);
	EXPECT_EQ(mroce_credit_cost(0), 128);
	EXPECT_EQ(mroce_credit_cost(8), 128);
	EXPECT_EQ(mroce_credit_cost(9), 192);
	EXPECT_EQ(mroce_credit_cost(16384), 16512);
}
