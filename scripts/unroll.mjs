// Unrolls the kernels' hot loops, as a transform for AssemblyScript's compiler. The language has no macros, and a
// function cannot give back several sums, so each copy would otherwise be written by hand.
//
// A `do … while` whose body starts with `const turn = unrolled(N)` has the rest of that body N times, with `turn` a
// constant from 0 up. The loop's test follows every copy. That serves any count, and it keeps V8 from issuing the loads
// of all copies first, which would spill the sums.

import { CommonFlags, DoStatement, Node, Token } from "assemblyscript";

function unroll(loop) {
  const [first, ...rest] = loop.body.statements ?? [];
  const { name, initializer: call } = first?.declarations?.[0] ?? {};
  if (call?.expression?.text !== "unrolled") return;
  const { range } = first;
  const done = Node.createUnaryPrefixExpression(Token.Exclamation, loop.condition, range);
  const test = Node.createIfStatement(done, Node.createBreakStatement(null, range), null, range);
  const copies = Array.from({ length: globalThis.i64_low(call.args[0].value) }, (_, turn) => {
    const value = Node.createIntegerLiteralExpression(globalThis.i64_new(turn), range);
    const constant = Node.createVariableDeclaration(name, null, CommonFlags.Const, null, value, range);
    return Node.createBlockStatement([Node.createVariableStatement(null, [constant], range), ...rest], range);
  });
  loop.body.statements = copies.flatMap((copy, turn) => (turn ? [test, copy] : [copy]));
}

function visit(node) {
  for (const child of Object.values(node).flat()) if (child instanceof Node) visit(child);
  if (node instanceof DoStatement) unroll(node);
}

export const unrolling = {
  afterParse({ sources }) {
    for (const source of sources) if (!source.isLibrary) visit(source);
  },
};
