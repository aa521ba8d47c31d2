// Loaded by every Node of a command. In a test runner, it asks for results and turns fail-fast off.
'use strict';

const { existsSync, readFileSync, realpathSync } = require('fs');
const Module = require('module');
const { join } = require('path');
const { watchFolders } = require('./leftovers.cjs');
const { announce, newTest, noteIsolation, out, request } = require('./recorder.cjs');

const NO_TEST = '--testNamePattern=^\\b$';
const ENTRY =
  /\/node_modules\/(jest|jest-cli|react-scripts|vitest|mocha|ava|tap)\/(bin\/_?(jest|mocha|run)\b|scripts\/test|vitest\.mjs|(entrypoints\/)?cli\.m?js|dist\/esm\/run)/;

// Another runner or environment may give several files one context.
function isolatesInJest({ runner, testEnvironment }) {
  const own = /\/node_modules\/(jest-environment-(node|jsdom)|@happy-dom\/jest-environment)\//;
  return runner.includes('/node_modules/jest-runner/') && own.test(testEnvironment);
}

function awaitJestSettings() {
  whenLoaded(
    (name) => name === 'jest-config',
    (loaded) => {
      const { readConfigs } = loaded;
      Reflect.set(loaded, 'readConfigs', (...words) => {
        const settings = readConfigs(...words);
        Promise.resolve(settings)
          .then(({ configs }) => noteIsolation(configs.every(isolatesInJest)))
          .catch(() => {});
        return settings;
      });
    },
  );
}

function jest(results) {
  awaitJestSettings();
  require('./jest-exit.cjs');
  const thorough = request.thorough ? ['--ci', '--bail=0'] : [];
  const listing = request.listing ? [NO_TEST, '--coverage=false'] : [];
  return ['--json', `--outputFile=${results}`, '--watchAll=false', ...thorough, ...listing];
}

// Vitest may pass a file that has no test left. It stands as skipped, so that it is not overlooked.
function recordEmptyFiles(results) {
  let files = [];
  try {
    files = JSON.parse(readFileSync(results, 'utf8')).testResults || [];
  } catch (error) {
    // The run crashed, which shows by itself.
  }
  for (const { name, status, assertionResults } of files) {
    if (status !== 'failed' && !assertionResults.length) newTest(name, [])('skipped');
  }
}

function vitest(results) {
  process.on('exit', () => recordEmptyFiles(results));
  setImmediate(() => require('./vitest.cjs')(packageFolder).catch(() => {}));
  dropOptions(/^--(watch|run)(=|$)/);
  if (request.thorough) dropOptions(/^--bail=/);
  const reporters = ['--reporter=default', '--reporter=json', `--outputFile.json=${results}`];
  const hasBail = !require(join(packageFolder, 'package.json')).version.startsWith('0.');
  const thorough = request.thorough && hasBail ? ['--bail=0'] : [];
  return ['--run', ...reporters, ...thorough, ...(request.listing ? [NO_TEST] : [])];
}

function mocha() {
  dropOptions(/^(--reporter=|--bail$|-b$|--watch$)/, /^(-R|--reporter)$/);
  process.env.DRAFTHAND_MOCHA = packageFolder;
  const version = parseInt(require(join(packageFolder, 'package.json')).version, 10);
  const thorough = request.thorough && version >= 6 ? ['--no-bail'] : [];
  return ['--reporter', join(__dirname, 'mocha.cjs'), ...thorough];
}

function ava() {
  noteIsolation(true);
  dropOptions(/^(--fail-fast|--verbose|-v|--tap|-t)$/);
  return ['--tap', '--no-fail-fast'];
}

function tap() {
  noteIsolation(true);
  dropOptions(/^(--reporter=|-R.|--bail$|-b$)/, /^(-R|--reporter)$/);
  return ['--reporter=tap', '--no-bail'];
}

function dropOptions(switches, valued = /^$/) {
  const words = process.argv;
  process.argv = words.filter(
    (word, index) =>
      index < 2 || !(switches.test(word) || valued.test(word) || valued.test(words[index - 1])),
  );
}

// The tests may start Node and test runners of their own, which must not be reported.
function leaveChildrenAlone() {
  const { env } = process;
  env.NODE_OPTIONS = (env.NODE_OPTIONS || '').replace(env.DRAFTHAND_NODE_OPTIONS, '').trim();
  if (!env.NODE_OPTIONS) delete env.NODE_OPTIONS;
  env.PATH = (env.PATH || '').replace(`${join(out, 'shims')}:`, '');
}

function whenLoaded(isAwaited, act) {
  const load = Module._load;
  Module._load = function (name, parent, ...rest) {
    const loaded = load.call(this, name, parent, ...rest);
    if (isAwaited(name, parent)) {
      Module._load = load;
      act(loaded);
    }
    return loaded;
  };
}

// Test files that use tape are often run by Node itself, so it is met when it is loaded.
function awaitTape() {
  whenLoaded(
    (name, parent) =>
      name === './lib/results' && /\/node_modules\/tape\/index\.js$/.test(parent.filename),
    (loaded) => {
      leaveChildrenAlone();
      require('./tape.cjs')(loaded);
    },
  );
}

const RUNNERS = { jest, 'jest-cli': jest, 'react-scripts': jest, vitest, mocha, ava, tap };
const script = process.argv[1] && existsSync(process.argv[1]) ? realpathSync(process.argv[1]) : '';
const entry = ENTRY.exec(script);
const packageFolder = entry && `${script.slice(0, entry.index)}/node_modules/${entry[1]}`;

if (entry) {
  const ask = RUNNERS[entry[1]];
  const results = ask === jest || ask === vitest ? `results-${process.pid}.json` : undefined;
  leaveChildrenAlone();
  announce(entry[1], results);
  if (ask !== mocha) watchFolders();
  const options = ask(results && join(out, results));
  const end = process.argv.includes('--') ? process.argv.indexOf('--') : process.argv.length;
  process.argv.splice(end, 0, ...options);
} else if (process.env.NODE_TEST_CONTEXT) {
  leaveChildrenAlone();
} else {
  awaitTape();
}
