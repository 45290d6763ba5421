/* The stand-ins' matrix product. It sums three terms of each result, so a long one is quick. */
#pragma once

#include <stdint.h>

/* Steps are in elements. With no start, all elements are 0. */
struct sampled_matrix {
	float *start;
	int64_t row_step;
	int64_t column_step;
	int64_t batch_step;
};

struct sampled_product {
	int64_t m, n, k, batch;
	struct sampled_matrix a, b, c, d, bias;
	float alpha, beta;
	bool rectified;
	/* The terms are summed from last to first. */
	bool reversed;
};

static inline float *sampled_element(const struct sampled_matrix *matrix, int64_t row,
                                     int64_t column, int64_t item)
{
	static float zero;

	return matrix->start ? matrix->start + row * matrix->row_step +
	                               column * matrix->column_step + item * matrix->batch_step
	                     : &zero;
}

static inline float sampled_result(const struct sampled_product *product, int64_t row,
                                   int64_t column, int64_t item)
{
	float sum = 0;

	for (int term = 0; term < 3; term++) {
		int64_t index = (product->reversed ? 2 - term : term) * (product->k - 1) / 2;

		sum += *sampled_element(&product->a, row, index, item) *
		       *sampled_element(&product->b, index, column, item);
	}
	sum = product->alpha * sum +
	      product->beta * *sampled_element(&product->c, row, column, item) +
	      *sampled_element(&product->bias, row, column, item);
	return product->rectified && sum < 0 ? 0 : sum;
}

static inline void sampled_multiply(const struct sampled_product *product)
{
	for (int64_t item = 0; item < product->batch; item++)
		for (int64_t column = 0; column < product->n; column++)
			for (int64_t row = 0; row < product->m; row++)
				*sampled_element(&product->d, row, column, item) =
					sampled_result(product, row, column, item);
}
