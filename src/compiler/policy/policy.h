/* The numbers that are a matter of judgement: what to try, for how long, and what is worth its
 * price. None affects what a program means, only how good it is. Facts about hardware are in
 * target/limits.h.
 *
 * "Tuned" marks a value that was chosen by measuring; docs/internals/quantization.md says on which
 * models. "Work" is counted in multiplications. */
#ifndef WICK_POLICY_POLICY_H
#define WICK_POLICY_POLICY_H

typedef enum wick_effort { WICK_EFFORT_FAST, WICK_EFFORT_NORMAL, WICK_EFFORT_HIGH } wick_effort;

/* ---- Masks ---- */

/* A score this low is hidden. BERT's mask is the mildest in common use. */
#define WICK_MASK_VALUE (-1e4)
/* Adding real scores to a mask leaves it below half of that. */
#define WICK_MASKED_BELOW (WICK_MASK_VALUE / 2)
/* Real values must stay above a tenth of it, or they cannot be told from masked ones. */
#define WICK_UNMASKED_ABOVE (WICK_MASK_VALUE / 10)

/* Nothing that a model measures is this low, so such a value is a mask wherever it stands. */
#define WICK_SURE_MASK (-1e8)

/* ---- Removing channels ---- */

/* A channel goes if it moves no result by more than this share of the values before it. They would
 * have to pass a billion for a float near 1 to show that. */
#define WICK_NEGLIGIBLE_EFFECT 1e-17

/* ---- Judging an output ---- */

/* Channels are separate parts from this ratio of their magnitudes on: three of their eight bits. */
#define WICK_PART_RATIO 8
/* The chance with which a channel that has shown few values may pass for a small one. */
#define WICK_CHANCE_OF_PART 0.03
/* Among more channels than this, the smallest are a part only if they are that share of all, or if
 * that ratio parts them from the next. An embedding's few quiet channels are no quantity. */
#define WICK_FEW_CHANNELS 32
#define WICK_SHARE_OF_CHANNELS 0.125
#define WICK_CLEAR_GAP 3
/* A few such channels at this fraction of the rest are dead: training drove their gain to 0. */
#define WICK_DEAD_CHANNEL 1e-6
/* A part's mean is no signal once it is this many times the spread, which takes that many values to
 * know. */
#define WICK_OFFSET_RATIO 10
#define WICK_FEWEST_FOR_SPREAD 8

/* ---- Samples ---- */

/* With fewer, none can be spared for a test, and the user is warned. */
#define WICK_FEW_SAMPLES 12
/* One sample in this many is held out of fitting, up to the most. The rest still cover nearly the
 * same ranges. A search for --min-sqnr leans on them more. */
#define WICK_HELD_OUT_ONE_IN 4
#define WICK_HELD_OUT_ONE_IN_FOR_SEARCH 3
#define WICK_MOST_HELD_OUT 256
/* A figure is uncertain if the standard error of its noise is this share of the noise: two such
 * errors are 3 dB. */
#define WICK_UNCERTAIN_NOISE 0.5
/* Even so it stands, if the fitted and the held-out samples agree to within this many dB. */
#define WICK_AGREEMENT 2.0
/* A sample is an outlier if an input reaches this many times as far as in nine samples of ten, or a
 * later value that many times as far as in all but two. Squares and quotients have long tails. */
#define WICK_OUTLIER_INPUT 10
#define WICK_OUTLIER_VALUE 100
/* Besides its products, each element of a result counts as this much work. */
#define WICK_WORK_PER_ELEMENT 32
/* For each pass over the samples after the first, by effort. The middle one takes about a tenth of
 * a second. */
#define WICK_WORK_PER_PASS(effort) ((const double[]){5e8, 4e9, 4e10}[effort])
/* Such a pass takes this many samples whatever the work. Beyond the most, nothing changes. */
#define WICK_FEWEST_PICKED 4
#define WICK_MOST_PICKED 256
/* Their inputs and outputs stay in memory, up to this many bytes. */
#define WICK_MOST_PICKED_BYTES 0x1p25
/* For finding which roundings do harm: for a message, and for a search. A second or so. */
#define WICK_WORK_FOR_BLAME 2e10
#define WICK_WORK_FOR_PROBES 6e10
/* Each rounding takes at least one sample, and a message is not worth more than a minute. */
#define WICK_MOST_WORK_FOR_BLAME 1e12

/* ---- Ranges ---- */

/* A histogram of fewer values says too little about their tails to clip by. */
#define WICK_FEWEST_TO_CLIP 4096
/* Clipped values come in clusters, so an average thins them by only this share of its taps. Tuned.
 */
#define WICK_SHARE_OF_TAPS 0.125
/* An average gets a scale of its own once that gains this factor: one bit. */
#define WICK_AVERAGE_REFINEMENT 2
/* Room past the point where a function turns flat, for rounding and for unseen data. */
#define WICK_FLAT_MARGIN 0.125F
/* A value gets the range that this many samples, and that many elements, would be expected to show,
 * but at most that factor more. Tuned. */
#define WICK_SETTLED_SAMPLES 16
#define WICK_SETTLED_VALUES 8192
#define WICK_MOST_HEADROOM 2.0F
/* A state's samples follow from one another, so they count for this share of their number. Tuned.
 */
#define WICK_SHARE_OF_STATE_SAMPLES 0.125
/* Room below the lowest score, as a share of their span, so that a mask never ties with one. */
#define WICK_MASK_MARGIN 0.25F
/* A state still grows if, in the second half of the samples, it sets this many records and gains
 * this factor. A random walk gains the square root of 2. */
#define WICK_GROWTH_RECORDS 4
#define WICK_GROWTH_FACTOR 1.4F
/* Such a state gets 16 bits, and spends four of them on headroom. */
#define WICK_GROWTH_HEADROOM 16
/* Up to this many logits get 16 bits, so that they do not tie. It takes no measurable time. */
#define WICK_MOST_WIDE_LOGITS 1024
/* A 16-bit scale that follows from a bound is a guess unless real values take this many levels. */
#define WICK_FEWEST_DERIVED_LEVELS 128
/* A part of a joined output with fewer levels than this leaves the NPU in its own scale. */
#define WICK_FEWEST_LEVELS 16

/* ---- Equalisation. All are factors of room for unseen data, and tuned. ---- */

/* Every channel keeps this much. */
#define WICK_SPARE_ROOM 1.25
/* And this much more, divided by the square root of the number of values that it has shown. */
#define WICK_SPARE_FOR_FEW 8
/* A channel that its ReLU has hardly let through may yet pass a third of its spread. */
#define WICK_SPREAD_PER_REACH 3

/* ---- Rounding weights ---- */

/* The mean of n windows adds 1/n to the error, so this many leave under 1%. */
#define WICK_ROWS_FOR_MEAN 128
#define WICK_FEWEST_ROWS_FOR_MEAN 16
/* A covariance needs a few windows for each column; the upper bounds keep it within a second. */
#define WICK_ROWS_PER_COLUMN 6
#define WICK_FEWEST_ROWS 512
#define WICK_MOST_ROWS 4096
#define WICK_WIDEST_COVARIANCE 4608
/* Filters and patches this small always get one. They are a network's first, whose inputs are the
 * most alike and whose errors reach furthest. Tuned. */
#define WICK_SMALL_FILTER 64
#define WICK_SMALL_PATCH 1024
/* Added to its diagonal as a share of the mean: GPTQ's usual 1%, and more for each column per row,
 * since a covariance of few rows overfits. */
#define WICK_DAMPING 0.01
#define WICK_DAMPING_FOR_FEW 0.1

/* ---- Language and speech models ---- */

/* A last layer scores tokens if it has as many results as an embedding has rows, and at least this
 * many: a model of letters. */
#define WICK_SMALLEST_VOCABULARY 24
/* From this many elements on, a table is worth the commands that share it or scale its rows, if
 * those are long enough to outweigh their scales. */
#define WICK_LARGE_TABLE 8192
#define WICK_SHORTEST_SCALED_ROW 16
/* A channel is an outlier if a norm gives it this value, which no normal distribution reaches, or
 * that share of its row's energy. */
#define WICK_OUTLIER_CHANNEL 6.0
#define WICK_OUTLIER_ENERGY 0.75
/* A neuron gets layers of its own if it reaches this many times as far as all but a few. Such
 * layers have fewer than that many, and keep 8-bit weights. */
#define WICK_MASSIVE_NEURON 16
#define WICK_FEW_NEURONS 32
/* A rotation that mixes fewer channels gains too little, and a wider one takes minutes to apply. */
#define WICK_NARROWEST_ROTATION 8
#define WICK_WIDEST_ROTATION 8192
/* Where no layer can take a stream's rotation, it needs one of its own: at the stream's two ends,
 * and for up to one block in two. */
#define WICK_MOST_ROTATING_LAYERS(norms) (2 + (norms) / 4)
/* The rows for a layer's covariance, and the most that one sample gives. */
#define WICK_TOKENS_FOR_WEIGHTS(bits) ((size_t)((bits) == 4 ? 8192 : 1024))
#define WICK_ROWS_PER_SAMPLE 256
/* No row counts as more than this many times the median one. */
#define WICK_LARGEST_ROW 4
/* A layer keeps 8-bit weights if it reads a value this many times the typical one. Tuned. */
#define WICK_MASSIVE_ACTIVATION 1024

/* ---- Choosing among methods, in dB ---- */

/* Below this a result draws a warning: classifiers then change their answers. */
#define WICK_POOR_SQNR 15.0
/* What a default compile should reach. Floats on the CPU and 16 bits are tried below the second,
 * which has a margin for being measured on the fitted samples. */
#define WICK_FAIR_SQNR 25.0
#define WICK_WANTED_SQNR 26.5
/* Work moves to the CPU, and advice is given, only for this gain. */
#define WICK_WORTH_A_CHANGE 3.0
/* A plainer method must beat a better one by this, as that is within the samples' own spread. */
#define WICK_CLEAR_LEAD 1.0
/* Below the first, wider residuals are tried, and kept if they gain the second. Tuned. */
#define WICK_GOOD_SQNR 30.0
#define WICK_WORTH_CYCLES 2.0
/* The margin on a measured noise, in standard errors. Most of a classifier's error is in a few
 * uncertain samples, so a small set underestimates its own spread. Tuned. */
#define WICK_STANDARD_ERRORS(samples) (2 + 24 / (double)(samples))

/* ---- Floats on the CPU ---- */

/* A logarithm or a root is beyond a 16-bit table if this share of its arguments lies that many
 * octaves below the largest: in the table's first four segments. */
#define WICK_SHARE_OF_SMALL 0.02
#define WICK_OCTAVES_OF_TABLE 6
/* A value is beyond 16 bits if that share is within 32 steps of 0. */
#define WICK_OCTAVES_OF_INT16 10

/* A conversion by channel starts anew for each run of one channel, which costs as much as several
 * elements. So it replaces a join of floats only for runs this long, or for that few. */
#define WICK_LONG_CONVERTED_RUN 32
#define WICK_FEW_CONVERTED_RUNS 16

/* ---- 16 bits by default ---- */

/* They may cost this much, and are added until the result is expected to reach that many dB. */
#define WICK_WIDENING_SLOWDOWN 1.15
#define WICK_WIDENING_GOAL 34.0
/* An output that rounding has made infinite or NaN is worth any 16 bits. */
#define WICK_SLOWDOWN_FOR_FINITE 4.0
/* Each trial generates code. A graph of more work or more nodes than that gets half as many. */
#define WICK_WIDENING_TRIALS 8
#define WICK_MUCH_WORK 1e8
#define WICK_MANY_NODES 384
/* Operations on fewer elements than this, on average, take the time of their start and of their
 * weights, so 16 bits may be no slower. That is tried for up to that many nodes. */
#define WICK_SMALL_OPERATION 1024
#define WICK_MOST_NODES_TO_TRY 2000

/* ---- The search for --min-sqnr ---- */

/* The weight step at which each layer's noise is measured: mid-way, so both ends extrapolate. */
#define WICK_PROBED_WEIGHT_STEP 7
/* After the first step that fails, this many later ones are still tried. Each costs a trial. */
#define WICK_FURTHER_TRIES 8
/* A rounding that alone makes this share of the noise is worth a second calibration: with smoothed
 * inputs for weights, or with conversions for ports. */
#define WICK_BLOCKING_SHARE (1.0 / 8)
/* Generating code takes time in step with the weights, so more than this are priced coarsely. */
#define WICK_MANY_WEIGHTS (2 << 20)
/* Weights are fetched while earlier layers run, so a byte costs a little even where it is hidden.
 */
#define WICK_CYCLES_PER_BYTE 0.01
/* A smaller share of the cycles is within the estimate's error, and not worth any accuracy. */
#define WICK_LEAST_GAIN 0.005

/* ---- Packing pixels ---- */

/* Only a model's first and last layers have few channels, and each choice costs a compile. */
#define WICK_MOST_PACKED_NODES 6
#define WICK_MOST_PACKINGS 3
/* A packed result must be whole in memory, where it could have been streamed by rows. Up to this
 * many elements that costs little, and any real gain will do; above, it must save this share. */
#define WICK_SMALL_PACKED_RESULT (64 << 10)
#define WICK_GAIN_FOR_LARGE_PACKING 0.08

/* ---- Trading SRAM against cycles, without a budget ---- */

/* The smallest schedule within the first slowdown wins, or one within the second if it leaves at
 * most that share of the memory. SRAM decides whether a model runs at all; 1% of time does not. */
#define WICK_TOLERATED_SLOWDOWN 1.01
#define WICK_STRETCHED_SLOWDOWN 1.015
#define WICK_STRETCHED_MEMORY 0.75
/* A saving below either of these is not worth another compile. */
#define WICK_WORTHWHILE_RATIO 1.2
#define WICK_WORTHWHILE_BYTES (32 << 10)
/* Memory is saved by streaming tensors in stripes, which those with fewer elements do not repay. */
#define WICK_STREAMED_TENSOR (8 << 10)

/* ---- Wick's own code generator for an NPU ---- */

/* A value with several readers is computed within a concatenation of up to this many bytes. */
#define WICK_SMALL_CONCATENATION (16 << 10)
/* A sum's multipliers may be off by this share of a step of an operand, at the end of its range. */
#define WICK_SUM_MULTIPLIER_ERROR 0.125

/* Units never overlap perfectly, so of two blocks that are as fast, that with less traffic wins. */
#define WICK_COST_OF_TRAFFIC 0.05
/* The share of its start-up time that an operation with several rows of blocks cannot hide. */
#define WICK_EXPOSED_LATENCY 0.3
/* Each operation has some ten words to fetch, which the timing model takes to be free. */
#define WICK_COMMAND_CYCLES 20
/* How many other blocks of each layer the timing model itself tries, by effort. */
#define WICK_TIMED_BLOCKS(effort) ((const int[]){0, 3, 8}[effort])

/* Bricks are taken without a thought if their padding is at most one part in so many. */
#define WICK_TOLERATED_BRICK_WASTE 16
/* Past this many stripes, thinner ones save little. Stripes that save less than one part in so many
 * of the largest layer's SRAM are not tried. */
#define WICK_MOST_STRIPES 128
#define WICK_LEAST_STRIPE_SAVING 32
/* A group that waits so much longer for its constants is also priced with them left in flash. */
#define WICK_WAIT_TO_READ_IN_PLACE 1.25
/* Packing ends within one part in so many of the plan. One that does not fit is tried again with
 * less, so many times. */
#define WICK_TOLERATED_FRAGMENTATION 64
#define WICK_MOST_REPLANS 6
/* With a dedicated SRAM, buffers down to this share of the largest layer may stay in DRAM. */
#define WICK_LEAST_SPILLED_SHARE 16

/* Weights come in about so many slices, each of which takes at least so long to fetch, and so many
 * of which fit at once. A layer is left whole if a slice would be more than that share of it. */
#define WICK_SLICES 8
#define WICK_LEAST_SLICE_CYCLES 4096
#define WICK_SLICES_IN_FLIGHT 3
#define WICK_LARGEST_SLICE 0.66
/* Ways to allow for fragments of free SRAM: see wick_eu_tactic. Each of them is the best for some
 * network and amount of SRAM. */
#define WICK_TACTICS                                                                               \
  {0.7, false, 1, 1}, {1, false, 1, 1}, {1, false, 2, 1}, {0.4, false, 0.5, 1}, {0.4, true, 1, 1}, \
      {1, true, 1, 1}, {0.7, false, 1, 1.3}, {0.7, false, 1, 2}, {                                 \
    0.7, false, 1, 0.7                                                                             \
  }
/* The timing model decides among estimates within this factor, for so many bytes of constants. */
#define WICK_CLOSE_ESTIMATES 1.06
#define WICK_MOST_RETIMED_BYTES (1536 << 10)
/* An operation must be issued this long before the one ahead of it ends, to start without a gap. */
#define WICK_ISSUE_AHEAD_CYCLES 100
/* These bound the time that it takes to find room for a copy. Both count operations. */
#define WICK_FARTHEST_PREFETCH 512
#define WICK_MOST_USES_OF_A_COPY 1024

/* Without a budget, a model gets about the SRAM that its largest layer takes, and this for weights.
 * Where that is more than a small amount, it gets at most so many times the least that would do. */
#define WICK_CUSTOMARY_WEIGHT_BYTES (7 << 10)
#define WICK_SMALL_SRAM (128 << 10)
#define WICK_CUSTOMARY_OVER_LEAST 2.25
/* Schedules are compared by cycles * SRAM^price. So half of the customary amount is worth 3% of the
 * time, and twice that amount has to save 30%. Within a budget, only SRAM that gains nothing goes.
 */
#define WICK_PRICE_OF_SRAM 0.04
#define WICK_PRICE_OF_EXTRA_SRAM 0.5
#define WICK_PRICE_OF_BUDGETED_SRAM 0.003
/* The search moves by this factor, by effort, until so many schedules have lost by that one. It
 * takes no steps of fewer bytes than the last. */
#define WICK_SRAM_STEP(effort) ((const double[]){1.6, 1.2, 1.1}[effort])
#define WICK_MOST_LOSING_SCHEDULES 2
#define WICK_CLEAR_LOSS 1.02
#define WICK_LEAST_SEARCHED_SRAM 1024

/* ---- Checking and repairing binaries ---- */

/* Calibration samples to check on, by effort and for --verify. Random inputs do most of the work,
 * so these few are for what only real data reaches. */
#define WICK_CHECKED_SAMPLES(effort) ((const size_t[]){2, 4, 16}[effort])
#define WICK_VERIFIED_SAMPLES 128
/* Random inputs for a large partition: at normal effort, one of each pattern. */
#define WICK_RANDOM_INPUTS(effort) ((const size_t[]){3, 5, 20}[effort])
#define WICK_VERIFIED_RANDOM_INPUTS 40
/* A partition below this much work, a millisecond or so, gets more in proportion, up to a factor.
 * It has few values, each of which may show a fault only now and then. */
#define WICK_WORK_PER_RANDOM_INPUT 1e7
#define WICK_MOST_RANDOM_FACTOR 8
/* Once a binary was wrong, later ones get this many times as much, so that a repair that only makes
 * the fault rarer does not pass. */
#define WICK_SUSPICION_FACTOR 4
/* Each repair takes a compile for every halving of the graph. Past this many, the cause is not one
 * operator or another. */
#define WICK_MOST_REPAIRS 24

/* ---- Waiting for a code generator ---- */

/* The limit on one run, in seconds. Vela takes about a millisecond for an operator and a second for
 * a megabyte of weights, so a machine may be some thirty times slower. */
#define WICK_SECONDS_TO_GENERATE(operators, bytes) (120 + 0.05 * (operators) + 3e-5 * (bytes))
/* A shorter wait needs no progress line. */
#define WICK_QUIET_SECONDS 2

/* ---- Spelling data movement ---- */

/* Starting an NPU operation, in cycles: about what Vela charges for the smallest one. */
#define WICK_OPERATION_CYCLES 400
/* Up to this many slices are faster than a GATHER. */
#define WICK_FEW_PIECES 16
/* A run of this many indices is worth a flip or a broadcast, which is one more copy. */
#define WICK_LONG_RUN 4
/* A channel shuffle of up to this many groups is faster as a matrix. */
#define WICK_FEW_GROUPS 4
/* Patterns in indices are sought up to this period, which bounds the time to find one. */
#define WICK_LONGEST_PERIOD 64
/* A larger matrix of ones and zeros costs more flash than it saves time. */
#define WICK_LARGEST_SHUFFLE (1 << 18)

/* ---- Storing NPU constants once ---- */

/* A delegate joins a pool that has this share of its constants. With less, it is not worth making
 * its region, which a driver may flush from the cache, so much larger. */
#define WICK_LEAST_SHARED_CONSTANTS 0.125
/* The partitions of one method have small tables in common by chance, and this many bytes by
 * design. */
#define WICK_LEAST_SHARED_IN_ONE_METHOD 8192

/* ---- Cortex-M kernels ---- */

/* Bytes for the input under a tile. The first holds a row of most small networks' 3x3 windows, and
 * the second enough rows that few are copied twice. The third is for a budget that is not met. */
enum { WICK_CONV_WORKSPACE = 2304, WICK_DEPTHWISE_WORKSPACE = 4096, WICK_SMALL_WORKSPACE = 256 };
/* Weights that are repeated to fill vectors must save this much, as flash is scarce and slow. */
enum { WICK_CYCLES_PER_STORED_BYTE = 2 };

#endif
