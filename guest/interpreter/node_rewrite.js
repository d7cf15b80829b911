// Turns a cell into the body of an async function, so that it may await. What it declares or
// imports becomes global, to outlast the cell, and its last expression is returned.
"use strict";

const acorn = require("acorn");

const SYNTAX = {
  ecmaVersion: "latest",
  allowAwaitOutsideFunction: true,
  allowImportExportEverywhere: true,
};

function boundNames(pattern) {
  switch (pattern?.type) {
    case "Identifier":
      return [pattern.name];
    case "ObjectPattern":
      return pattern.properties.flatMap((property) => boundNames(property.value ?? property));
    case "ArrayPattern":
      return pattern.elements.flatMap(boundNames);
    case "AssignmentPattern":
      return boundNames(pattern.left);
    case "RestElement":
      return boundNames(pattern.argument);
    default:
      return [];
  }
}

exports.rewrite = function rewrite(code) {
  const statements = acorn.parse(code, SYNTAX).body;
  const source = (node) => code.slice(node.start, node.end);
  const names = [];
  let hoisted = "";

  function assignments({ kind, declarations }) {
    return declarations.map((each) => {
      names.push(...boundNames(each.id));
      return each.init || kind === "var" ? source(each) : `${source(each)} = undefined`;
    });
  }

  function importing(node) {
    const loaded = `await import(${source(node.source)})`;
    const bindings = node.specifiers.map(({ type, local, imported }) => {
      names.push(local.name);
      if (type === "ImportNamespaceSpecifier") return `${local.name} = ${loaded}`;
      return `{${imported ? source(imported) : "default"}: ${local.name}} = ${loaded}`;
    });
    return `void (${bindings.join(", ") || loaded});`;
  }

  function translate(node) {
    switch (node.type) {
      case "VariableDeclaration":
        return `void (${assignments(node).join(", ")});`;
      case "ClassDeclaration":
        names.push(node.id.name);
        return `${node.id.name} = ${source(node)};`;
      case "FunctionDeclaration":
        names.push(node.id.name);
        hoisted += `globalThis.${node.id.name} = ${node.id.name};`;
        return source(node);
      case "ImportDeclaration":
        return importing(node);
      case "ExportNamedDeclaration":
        return node.declaration ? translate(node.declaration) : ";";
      case "ExpressionStatement":
        return node === statements.at(-1) ? `return (${source(node.expression)});` : source(node);
      default:
        return source(node);
    }
  }

  let body = "";
  let end = 0;
  for (const node of statements) {
    // The semicolon ends a statement that relied on the next one's first word to end it.
    body += `${code.slice(end, node.start)};${translate(node)}`;
    end = node.end;
  }
  return { names, body: hoisted + body };
};
