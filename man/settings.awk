# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Copies a manual page, and replaces each line "@SETTINGS FILE@" by the rows of that settings table,
# which lies in the directory that the variable "tables" names. util/settings.h explains the columns.

function roff(text) {
	gsub(/-/, "\\-", text)
	return text
}

function accepts(type, low, high) {
	if (type == "BOOL")
		return "on or off; "
	if (type == "TEXT")
		return ""
	if (type == "CHOICE") {
		gsub(/\|/, ", ", low)
		return low "; "
	}
	return (type == "BYTES" ? "bytes, " : type == "TIME" ? "time, " : "") low " to " high "; "
}

# X(name, TYPE, "default", "minimum", "maximum", "help"), whose help may be in several strings.
function row(text, head, values) {
	gsub(/"[ \t]+"/, "", text)
	split(text, head, /[(, \t]+/)
	split(text, values, /"/)
	print ".TP"
	printf ".BR FI_METAROCE_%s \" (%sdefault %s)\"\n", toupper(head[2]),
	       accepts(head[3], values[4], values[6]), values[2] == "" ? "unset" : values[2]
	print roff(values[8]) "."
}

/^@SETTINGS .*@$/ {
	file = tables "/" substr($2, 1, length($2) - 1)
	while ((status = (getline line <file)) > 0) {
		text = line ~ /^X\(/ ? line : text " " line
		if (text ~ /^X\(.*"\)$/) {
			row(text)
			text = ""
		}
	}
	if (status < 0)
		exit 1
	next
}

{ print }
