// Asks Perfetto's WebAssembly trace processor about a trace, with no browser.
// usage: node perfetto_query.js ENGINE_DIR TRACE SQL...
// Prints one JSON array, with an array of rows for each statement.
'use strict';
const fs = require('fs');
const path = require('path');
const v8 = require('v8');
const vm = require('vm');

// Optimizing the engine's 11 MB of code takes several times as long as a test's queries.
v8.setFlagsFromString('--liftoff-only');

// Numbers from Perfetto's trace_processor.proto.
const STREAM_MESSAGE = 1;
const RPC = { sequence: 1, request: 2, fatalError: 5 };
const APPEND = { method: 1, argument: 101, result: 201, error: 2 };
const FINALIZE = { method: 2, result: 212, error: 1 };
const QUERY = { method: 3, argument: 103, result: 203, error: 2 };
const QUERY_SQL = 1;
const RESULT = { columnNames: 1, batch: 3 };
const BATCH = { types: 1, integers: 2, reals: 3, blobs: 4, strings: 5 };
const CELL = { integer: 2, real: 3, string: 4, blob: 5 };

function varint(value) {
  const bytes = [];
  for (; value > 127; value >>>= 7) bytes.push((value & 127) | 128);
  return Buffer.from([...bytes, value]);
}

const numberField = (id, value) => Buffer.concat([varint(id * 8), varint(value)]);
const bytesField = (id, bytes) => Buffer.concat([varint(id * 8 + 2), varint(bytes.length), bytes]);

class Cursor {
  constructor(bytes) {
    this.bytes = bytes;
    this.offset = 0;
  }

  take(count) {
    return this.bytes.subarray(this.offset, (this.offset += Number(count)));
  }

  varint() {
    for (let value = 0n, shift = 0n; ; shift += 7n) {
      const byte = this.bytes[this.offset++];
      value |= BigInt(byte & 127) << shift;
      if (byte < 128) return value;
    }
  }
}

// Gives a function from a field's id to the array of its values.
function decode(bytes) {
  const cursor = new Cursor(bytes);
  const fields = {};
  while (cursor.offset < bytes.length) {
    const tag = Number(cursor.varint());
    const wireType = tag & 7;
    const value =
      wireType === 0 ? cursor.varint() : cursor.take({ 1: 8, 5: 4 }[wireType] ?? cursor.varint());
    (fields[tag >> 3] ??= []).push(value);
  }
  return (id) => fields[id] ?? [];
}

// The bundle expects to be a web worker, and fetches its wasm with a synchronous request.
async function startEngine(directory) {
  class XMLHttpRequest {
    open(_method, url) {
      this.file = path.join(directory, path.basename(url));
    }

    send() {
      this.status = 200;
      this.response = fs.readFileSync(this.file);
    }
  }
  const self = { location: { href: 'file:///engine_bundle.js' } };
  const globals = {
    self,
    XMLHttpRequest,
    importScripts() {},
    WorkerGlobalScope: class {},
    process: undefined,
    console: { log() {}, warn() {}, error: console.error },
  };
  const source = fs.readFileSync(path.join(directory, 'engine_bundle.js'), 'utf8');
  vm.compileFunction(source, Object.keys(globals))(...Object.values(globals));
  await new Promise(setImmediate);

  const replies = [];
  const port = { postMessage: (data) => replies.push(Buffer.from(data)) };
  self.onmessage({ data: port });
  let sequence = 0;
  return (call, argument) => {
    const request = [numberField(RPC.sequence, sequence++), numberField(RPC.request, call.method)];
    if (argument) request.push(bytesField(call.argument, argument));
    port.onmessage({ data: bytesField(STREAM_MESSAGE, Buffer.concat(request)) });
    const messages = decode(Buffer.concat(replies.splice(0)))(STREAM_MESSAGE).map(decode);
    const results = messages.flatMap((message) => message(call.result)).map(decode);
    const errors = [
      ...messages.flatMap((message) => message(RPC.fatalError)),
      ...results.flatMap((result) => result(call.error)),
    ].join('');
    if (errors) throw Error(errors);
    return results;
  };
}

function* cellsOf(batch) {
  const joined = (id) => Buffer.concat(batch(id));
  const integers = new Cursor(joined(BATCH.integers));
  const reals = new Cursor(joined(BATCH.reals));
  const strings = joined(BATCH.strings).toString().split('\0').values();
  const blobs = batch(BATCH.blobs).values();
  for (const type of joined(BATCH.types)) {
    if (type === CELL.integer) yield BigInt.asIntN(64, integers.varint()).toString();
    else if (type === CELL.real) yield JSON.stringify(reals.take(8).readDoubleLE());
    else if (type === CELL.string) yield JSON.stringify(strings.next().value);
    else if (type === CELL.blob) yield JSON.stringify(blobs.next().value.toString('hex'));
    else yield 'null';
  }
}

// Gives JSON text, so that 64-bit integers keep every digit.
function query(engine, sql) {
  const results = engine(QUERY, bytesField(QUERY_SQL, Buffer.from(sql)));
  const width = results[0](RESULT.columnNames).length;
  const batches = results.flatMap((result) => result(RESULT.batch)).map(decode);
  const cells = batches.flatMap((batch) => [...cellsOf(batch)]);
  const rows = [];
  for (let at = 0; at < cells.length; at += width) rows.push(`[${cells.slice(at, at + width)}]`);
  return `[${rows}]`;
}

async function main([directory, trace, ...statements]) {
  const engine = await startEngine(directory);
  const file = fs.openSync(trace);
  const block = Buffer.alloc(8 << 20);
  for (let size; (size = fs.readSync(file, block)) > 0; ) engine(APPEND, block.subarray(0, size));
  engine(FINALIZE);
  console.log(`[${statements.map((sql) => query(engine, sql))}]`);
}

main(process.argv.slice(2)).catch((error) => {
  console.error(`perfetto: ${error.message ?? error}`);
  process.exit(1);
});
