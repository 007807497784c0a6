import "uplot/dist/uPlot.min.css";
import "../styles/colours.css";
import "../styles/base.css";
import "../styles/shell.css";
import "../styles/cards.css";
import "../styles/figures.css";
import { render } from "preact";
import { catchUp } from "./api/poller";
import { App } from "./shell/app";

document.addEventListener("visibilitychange", catchUp);
render(<App />, document.getElementById("app") ?? document.body);
