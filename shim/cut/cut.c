#include "shim/cut/cut.h"

#include "shim/cut/plan.h"
#include "shim/cut/trial.h"
#include "shim/cut/verdict.h"
#include "shim/device.h"
#include "shim/driver.h"
#include "shim/gate/gate.h"
#include "shim/log/log.h"
#include "shim/rebind/place.h"

/* A trial costs two products, which a form that is seldom used would not repay. */
#define CALLS_BEFORE_TRIAL 3
#define CALLS_BEFORE_RETRY 100

static enum verdict_state conclude(const struct product *product, const struct cut *cut,
                                   const char *reason)
{
	const int64_t *extent = product->form.extent;

	log_event("cut",
	          LOG_FIELDS(LOG_TEXT("call", function_names[product->call->id]),
	                     LOG_NUMBER("gpu", product->device->ordinal),
	                     LOG_NUMBER("m", extent[AXIS_M]), LOG_NUMBER("n", extent[AXIS_N]),
	                     LOG_NUMBER("k", extent[AXIS_K]),
	                     LOG_NUMBER("batch", extent[AXIS_BATCH]),
	                     LOG_NUMBER("pieces", reason ? 1 : cut_pieces(cut)),
	                     LOG_TEXT("reason", reason)));
	return reason ? VERDICT_WHOLE : VERDICT_CUT;
}

/* Where the program named a kernel, that one is tried if the library's own choice has failed. */
static enum verdict_state reject(const struct product *product, struct verdict *verdict,
                                 const char *reason)
{
	if (!verdict->cut.chooses_again)
		return conclude(product, &verdict->cut, reason);
	verdict->cut.chooses_again = false;
	return VERDICT_UNTRIED;
}

static enum verdict_state put_on_trial(const struct product *product, struct verdict *verdict)
{
	if (++verdict->calls < CALLS_BEFORE_TRIAL)
		return VERDICT_UNTRIED;
	if (!cut_pieces(&verdict->cut) && !plan_cut(product, &verdict->cut))
		return conclude(product, &verdict->cut, "too_slow");

	struct driver_scope scope = driver_enter(nullptr);
	enum trial_start start = verdicts_pin(product->verdicts, product->device)
	                                 ? trial_start(product, &verdict->cut, &verdict->outcome)
	                                 : TRIAL_IMPOSSIBLE;

	driver_leave(scope);
	if (start == TRIAL_IMPOSSIBLE)
		return reject(product, verdict, "not_comparable");
	if (start == TRIAL_QUEUED)
		return VERDICT_ON_TRIAL;
	verdict->calls = -CALLS_BEFORE_RETRY;
	return VERDICT_UNTRIED;
}

static enum verdict_state judge(const struct product *product, struct verdict *verdict)
{
	uint64_t outcome = verdict->outcome;

	if (outcome == TRIAL_PENDING)
		return VERDICT_ON_TRIAL;
	return outcome == TRIAL_SAME ? conclude(product, &verdict->cut, nullptr)
	                             : reject(product, verdict, "bits_differ");
}

static void advance(const struct product *product, struct verdict *verdict, enum verdict_state from,
                    enum verdict_state (*step)(const struct product *, struct verdict *))
{
	if (verdict->state == from &&
	    atomic_compare_exchange_strong(&verdict->state, &from, VERDICT_BUSY))
		verdict->state = step(product, verdict);
}

/* A captured product stays whole, as graphs that are captured alike must be alike for updates. */
static bool read_product(struct product *product, const struct context *context,
                         struct handle *handle)
{
	const struct call *call = product->call;
	const struct green *green = context->green;

	product->device = context->device;
	product->verdicts = verdicts_of(context->device);
	product->form.library = call->library;
	product->form.function = call->id;
	product->form.sms = green ? green->sms : context->device->total_sms;
	return product->verdicts &&
	       (call->id == FUNCTION_cublasLtMatmul ? lt_read(product)
	                                            : blas_read(product, handle)) &&
	       product_examine(product) && !place_is_capturing(product->stream);
}

static int run_contended(const struct call *call, const struct context *context,
                         struct handle *handle, CUstream stream)
{
	struct product product = {.call = call, .stream = stream};
	struct verdict *verdict = read_product(&product, context, handle)
	                                  ? verdict_of(product.verdicts, &product.form)
	                                  : nullptr;

	if (!verdict)
		return call_run(call);
	advance(&product, verdict, VERDICT_ON_TRIAL, judge);
	if (verdict->state == VERDICT_CUT)
		return product_run(&product, &product.operands, &verdict->cut);

	int status = call_run(call);

	if (!status)
		advance(&product, verdict, VERDICT_UNTRIED, put_on_trial);
	return status;
}

int cut_run(const struct call *call, struct handle *handle, CUstream stream)
{
	struct context *context = this_thread ? context_current() : nullptr;

	return context && gate_is_contended(context->device)
	               ? run_contended(call, context, handle, stream)
	               : call_run(call);
}
