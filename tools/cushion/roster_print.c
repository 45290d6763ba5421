/*
 * The roster as a table and as CSV. Neither lets a control character through.
 */
#include "tools/cushion/roster.h"

#include <string.h>
#include <sys/param.h>

#define CELL_MAX (4 * PATH_MAX)
#define SHORT_UUID_LENGTH 12

static void show_plain(const json_t *value, struct text *out)
{
	if (json_is_integer(value))
		text_add(out, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
	else if (json_is_string(value))
		text_add_printable(out, json_string_value(value));
}

/* Ordinals differ between tenants, so it is the UUID that shows who shares a GPU. */
static void show_uuid(const json_t *value, struct text *out)
{
	char start[SHORT_UUID_LENGTH + 1];

	snprintf(start, sizeof(start), "%s", json_string_value(value));
	text_add_printable(out, start);
}

static void show_size(const json_t *value, struct text *out)
{
	double mebibytes = json_number_value(value) / (1 << 20);

	if (mebibytes < 1024)
		text_add(out, "%.0fM", mebibytes);
	else
		text_add(out, "%.1fG", mebibytes / 1024);
}

static void show_seconds(const json_t *value, struct text *out)
{
	text_add(out, "%.2fs", json_number_value(value) / 1000);
}

static const struct column {
	const char *title;
	const char *key;
	void (*show)(const json_t *value, struct text *out);
	bool is_number;
} columns[] = {
	{"PID", "tenant", show_plain, true},
	{"GPU", "uuid", show_uuid, false},
	{"PARTITION", "partition", show_plain, false},
	{"SMS", "sms", show_plain, true},
	{"PRIORITY", "priority", show_plain, false},
	{"MEMORY", "memory_used", show_size, true},
	{"SHARED", "memory_shared", show_size, true},
	{"CAP", "memory_cap", show_size, true},
	{"LAUNCHES/S", "launch_rate", show_plain, true},
	{"HELD", "held_ms", show_seconds, true},
	{"HEALTH", "health", show_plain, false},
	{"COMMAND", "command", show_plain, false},
};

#define COLUMN_COUNT (sizeof(columns) / sizeof(*columns))

/* A null row is the heading. */
static const char *cell(const json_t *row, const struct column *column, char buffer[CELL_MAX])
{
	const json_t *value = json_object_get(row, column->key);
	struct text out = text_in(buffer, CELL_MAX);

	if (!row)
		return column->title;
	if (!value || json_is_null(value))
		return "-";
	column->show(value, &out);
	return buffer;
}

static void print_line(const json_t *row, const int widths[COLUMN_COUNT], size_t width)
{
	char buffer[CELL_MAX], line[CELL_MAX];
	struct text out = text_in(line, sizeof(line));

	for (size_t i = 0; i < COLUMN_COUNT; i++)
		text_add(&out, "%s%*s", i ? "  " : "",
		         columns[i].is_number ? widths[i] : -widths[i],
		         cell(row, &columns[i], buffer));
	width = MIN(width, out.length);
	/* Half a character could be read as a control code. */
	while ((line[width] & 0xc0) == 0x80)
		width--;
	printf("%.*s\n", (int)width, line);
}

void roster_print_table(const json_t *rows, size_t width)
{
	int widths[COLUMN_COUNT] = {};
	char buffer[CELL_MAX];

	/* The index after the last gives the heading. The last column is not padded. */
	for (size_t row = 0; row <= json_array_size(rows); row++)
		for (size_t i = 0; i < COLUMN_COUNT - 1; i++) {
			int length =
				(int)strlen(cell(json_array_get(rows, row), &columns[i], buffer));

			widths[i] = MAX(widths[i], length);
		}
	print_line(nullptr, widths, width);
	for (size_t row = 0; row < json_array_size(rows); row++)
		print_line(json_array_get(rows, row), widths, width);
}

/* A spreadsheet runs a cell that starts like a formula, quoted or not, unless an apostrophe leads.
 */
static void print_csv_text(const char *text)
{
	char first = text[strspn(text, " ")];
	bool is_formula = first && strchr("=+-@", first);

	if (!is_formula && !strpbrk(text, ",;\" ")) {
		fputs(text, stdout);
		return;
	}
	fputs(is_formula ? "\"'" : "\"", stdout);
	for (; *text; text++) {
		if (*text == '"')
			putchar('"');
		putchar(*text);
	}
	putchar('"');
}

static void print_csv_line(json_t *row, bool is_heading)
{
	const char *key, *separator = "";
	char buffer[CELL_MAX];
	json_t *value;

	json_object_foreach(row, key, value)
	{
		struct text out = text_in(buffer, sizeof(buffer));

		show_plain(value, &out);
		fputs(separator, stdout);
		print_csv_text(is_heading ? key : buffer);
		separator = ",";
	}
	putchar('\n');
}

void roster_print_csv(const json_t *rows)
{
	json_t *heading = roster_blank_row();

	print_csv_line(heading, true);
	json_decref(heading);
	for (size_t row = 0; row < json_array_size(rows); row++)
		print_csv_line(json_array_get(rows, row), false);
}

void roster_print_unreadable(size_t count)
{
	complain("left out %zu record%s: damaged, of another version, or private", count,
	         count == 1 ? "" : "s");
}
