/* The arguments of cublasLtMatmul, as words; see frame.h. */
#pragma once

enum {
	WORD_DESC = 1,
	WORD_ALPHA,
	WORD_A,
	WORD_B = WORD_A + 2,
	WORD_BETA = WORD_B + 2,
	WORD_C,
	WORD_D = WORD_C + 2,
	WORD_ALGO = WORD_D + 2,
	WORD_WORKSPACE,
	WORD_WORKSPACE_SIZE,
	WORDS = WORD_WORKSPACE_SIZE + 2
};
