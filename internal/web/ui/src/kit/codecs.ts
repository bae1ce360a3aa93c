import { indent, isObject, parse } from "./json";

/** Converts between the JSON of a value and what its field shows. `write` returns undefined to leave the key out. */
export interface Codec {
  read: (source: string) => string;
  write: (typed: string) => string | undefined;
  isMultiline?: boolean;
}

const show = (value: unknown) => (typeof value === "string" ? value : JSON.stringify(value));
const split = (typed: string, separator: string | RegExp) =>
  typed
    .split(separator)
    .map((item) => item.trim())
    .filter(Boolean);

/** What is not a number is written as text, so that the server names the fault. */
const numeric = (typed: string) => (typeof parse(typed) === "number" ? typed.trim() : JSON.stringify(typed));

export const text: Codec = { read: (source) => show(parse(source)), write: (typed) => (typed ? JSON.stringify(typed) : undefined) };
export const paragraph: Codec = { ...text, isMultiline: true };
export const number: Codec = { read: text.read, write: (typed) => (typed.trim() ? numeric(typed) : undefined) };

function list(joiner: string, separator: string | RegExp, encode: (item: string) => string): Codec {
  return {
    read: (source) => [parse(source)].flat().map(show).join(joiner),
    write: (typed) => (split(typed, separator).length ? `[${split(typed, separator).map((item) => encode(item))}]` : undefined),
    isMultiline: joiner === "\n",
  };
}

export const lines = list("\n", "\n", JSON.stringify);
export const wordList = list(" ", /\s/, JSON.stringify);
export const commaList = list(", ", /[\s,]/, JSON.stringify);
export const numberList = list(", ", /[\s,]/, numeric);

/** An object, as one name and value on each line. */
export function pairs(separator: string): Codec {
  const mark = separator.trim();
  return {
    read(source) {
      const value = parse(source);
      return isObject(value)
        ? Object.entries(value)
            .map(([name, item]) => name + separator + show(item))
            .join("\n")
        : source;
    },
    write(typed) {
      const entries = split(typed, "\n")
        .map((line) => line.split(mark))
        .map(([name = "", ...rest]) => [name.trim(), rest.join(mark).trim()]);
      return entries.length ? JSON.stringify(Object.fromEntries(entries)) : undefined;
    },
    isMultiline: true,
  };
}

/** A JSON object or array as itself, and anything else as a string. */
export const jsonOrText: Codec = {
  read: (source) => (source.startsWith('"') ? text.read(source) : indent(source)),
  write: (typed) => (/^\s*[{[]/.test(typed) && parse(typed) ? typed : text.write(typed)),
  isMultiline: true,
};
