// An agent in Vercel's AI SDK, as its own guide writes it: node vercel.mjs QUESTION...
import { openai } from "@ai-sdk/openai";
import { OpenTelemetry } from "@ai-sdk/otel";
import { Sandbox } from "@e2b/code-interpreter";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { detectResources, envDetector } from "@opentelemetry/resources";
import { BatchSpanProcessor, NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
import { generateText, registerTelemetry, stepCountIs, tool } from "ai";
import { readFileSync } from "node:fs";
import { z } from "zod";

const provider = new NodeTracerProvider({
  resource: detectResources({ detectors: [envDetector] }),
  spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())],
});
provider.register();
registerTelemetry(new OpenTelemetry({ runtimeContext: true }));

const box = await Sandbox.create();
await box.files.write("sales.csv", readFileSync(process.env.SALES, "utf8"));
const python = tool({
  description: "Run Python in a sandbox that holds sales.csv.",
  inputSchema: z.object({ code: z.string() }),
  execute: async ({ code }) => {
    const ran = await box.runCode(code);
    return ran.error ? ran.error.traceback : ran.logs.stdout.join("") + (ran.text ?? "");
  },
});
for (const prompt of process.argv.slice(2)) {
  const { text } = await generateText({
    model: openai.chat("gpt-4o-mini"),
    prompt,
    tools: { python },
    stopWhen: stepCountIs(5),
    runtimeContext: { sessionId: "s-1", userId: "ana" },
    telemetry: { includeRuntimeContext: { sessionId: true, userId: true } },
  });
  console.log(text);
}
await provider.shutdown();
