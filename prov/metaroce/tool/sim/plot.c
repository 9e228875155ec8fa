/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Two charts over one time axis, as SVG: flows finished, and goodput. */
#include <math.h>

#include "tool/sim/sim.h"

#define WIDTH 720
#define HEIGHT 520
#define LEFT 80
#define CHART_WIDTH 610
#define CHART_HEIGHT 180
#define UPPER_TOP 50
#define LOWER_TOP 285
#define MOST_POINTS 400

struct chart {
	FILE *to;
	int top;
	double x_max;
	double y_max;
};

/* 1, 2 or 5 times a power of ten, for about five ticks. */
static double tick_for(double most)
{
	double power = pow(10, floor(log10(most / 5)));
	double ratio = most / 5 / power;

	return power * (ratio > 5 ? 10 : ratio > 2 ? 5 : ratio > 1 ? 2 : 1);
}

static double x_of(const struct chart *chart, double x)
{
	return LEFT + CHART_WIDTH * x / chart->x_max;
}

static double y_of(const struct chart *chart, double y)
{
	return chart->top + CHART_HEIGHT * (1 - y / chart->y_max);
}

/* Rounds the chart's limits up to whole ticks. */
static void draw_axes(struct chart *chart, const char *label)
{
	double x_tick = tick_for(chart->x_max);
	double y_tick = tick_for(chart->y_max);
	int x_ticks = (int)ceil(chart->x_max / x_tick);
	int y_ticks = (int)ceil(chart->y_max / y_tick);

	chart->x_max = x_ticks * x_tick;
	chart->y_max = y_ticks * y_tick;
	for (int i = 0; i <= x_ticks; i++)
		fprintf(chart->to,
			"<path d=\"M%.1f %dv%d\" stroke=\"#ddd\"/>"
			"<text x=\"%.1f\" y=\"%d\" text-anchor=\"middle\">%.10g</text>\n",
			x_of(chart, i * x_tick), chart->top, CHART_HEIGHT, x_of(chart, i * x_tick),
			chart->top + CHART_HEIGHT + 16, i * x_tick);
	for (int i = 0; i <= y_ticks; i++)
		fprintf(chart->to,
			"<path d=\"M%d %.1fh%d\" stroke=\"#ddd\"/>"
			"<text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">%.10g</text>\n",
			LEFT, y_of(chart, i * y_tick), CHART_WIDTH, LEFT - 6,
			y_of(chart, i * y_tick) + 4, i * y_tick);
	fprintf(chart->to, "<text x=\"%d\" y=\"%d\" font-weight=\"bold\">%s</text>\n", LEFT,
		chart->top - 8, label);
}

static void begin_line(const struct chart *chart)
{
	fputs("<polyline fill=\"none\" stroke=\"#0b62c4\" stroke-width=\"2\" points=\"", chart->to);
}

static void point(const struct chart *chart, double x, double y)
{
	fprintf(chart->to, "%.1f,%.1f ", x_of(chart, x), y_of(chart, y));
}

static void draw_completions(struct chart *chart, const struct mroce_sim *sim,
			     const struct mroce_sim_results *results)
{
	size_t stride = results->finished / MOST_POINTS + 1;
	double percent = 0;

	draw_axes(chart, "Flows finished, %");
	if (!sim->scenario.duration && mroce_sim_us(sim->ideal) <= chart->x_max)
		fprintf(chart->to,
			"<path d=\"M%.1f %dv%d\" stroke=\"#c43c0b\" stroke-dasharray=\"4\"/>"
			"<text x=\"%.1f\" y=\"%d\" fill=\"#c43c0b\" "
			"text-anchor=\"middle\">ideal</text>\n",
			x_of(chart, mroce_sim_us(sim->ideal)), chart->top, CHART_HEIGHT,
			x_of(chart, mroce_sim_us(sim->ideal)), chart->top - 3);
	begin_line(chart);
	point(chart, 0, 0);
	for (size_t i = 0; i < results->finished; i++) {
		if (i % stride && i + 1 < results->finished)
			continue;
		point(chart, mroce_sim_us(results->times[i]), percent);
		percent = 100.0 * (double)(i + 1) / (double)sim->flow_count;
		point(chart, mroce_sim_us(results->times[i]), percent);
	}
	point(chart, mroce_sim_us(sim->network->clock.now), percent);
	fputs("\"/>\n", chart->to);
}

static double gbps_at(const struct mroce_sim_timeline *timeline, size_t i)
{
	return (double)(timeline->delivered[i] - timeline->delivered[i - 1]) * 8000 /
	       (double)timeline->interval;
}

static void draw_goodput(struct chart *chart, const struct mroce_sim_timeline *timeline)
{
	for (size_t i = 1; i < timeline->count; i++)
		chart->y_max = fmax(chart->y_max, gbps_at(timeline, i));
	draw_axes(chart, "Goodput of all flows, Gbit/s");
	begin_line(chart);
	for (size_t i = 1; i < timeline->count; i++)
		point(chart, ((double)i - 0.5) * mroce_sim_us(timeline->interval),
		      gbps_at(timeline, i));
	fputs("\"/>\n", chart->to);
}

void mroce_sim_plot(FILE *to, const struct mroce_sim *sim, const struct mroce_sim_results *results)
{
	const struct mroce_sim_scenario *scenario = &sim->scenario;
	double end = fmax(mroce_sim_us(sim->network->clock.now), 0.001);
	char word[MROCE_SIM_WORD_SIZE];

	fprintf(to,
		"<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 %d %d\" width=\"%d\" "
		"font-family=\"sans-serif\" font-size=\"12\">\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n"
		"<text x=\"%d\" y=\"20\" font-size=\"15\">Simulated %s: %s, %u hosts at %u x %g "
		"Gbit/s</text>\n",
		WIDTH, HEIGHT, WIDTH, LEFT,
		scenario->transport == MROCE_SIM_ROCE ? "RoCEv2 (a model)" : "MetaRoCE",
		mroce_sim_word(MROCE_SIM_PATTERNS, scenario->pattern, word), scenario->fabric.hosts,
		scenario->fabric.planes, scenario->fabric.gbps);
	draw_completions(&(struct chart){to, UPPER_TOP, end, 100}, sim, results);
	draw_goodput(&(struct chart){to, LOWER_TOP, end, 0.001}, &sim->timeline);
	fprintf(to, "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\">microseconds</text>\n</svg>\n",
		LEFT + CHART_WIDTH / 2, HEIGHT - 16);
}
