"""The report's plots of each class's spectrum."""

from collections.abc import Sequence

import numpy as np
from scipy.signal import welch

from edge_app.apps.sound.application import AudioSpec
from training.report import Plot, add_legend, new_figure
from training.sound.clips import Clip, cut_windows

_WINDOWS_PER_LABEL = 300
_MOST_SAMPLES = 8192
_SEGMENT_SAMPLES = 1024


def spectrum_plots(clips: Sequence[Clip], labels: Sequence[str], audio_spec: AudioSpec) -> list[Plot]:
    length = min(_MOST_SAMPLES, audio_spec.window_samples)
    windows, truth = cut_windows(clips, length, length, _WINDOWS_PER_LABEL)
    hz, density = welch(windows, audio_spec.rate_hz, "hamming", min(_SEGMENT_SAMPLES, audio_spec.window_samples))
    density = np.array([density[truth == index].mean(axis=0) for index in range(len(labels))])

    spectra = new_figure()
    axes = spectra.subplots()
    lines = axes.plot(hz / 1000, 10 * np.log10(density.T + 1e-16), linewidth=1)
    axes.axvspan(audio_spec.top_hz / 1000, hz[-1] / 1000, color="grey", alpha=0.15)
    axes.set(xlabel="kHz", ylabel="dB of full scale per Hz", xlim=(0, hz[-1] / 1000))
    add_legend(axes, lines, labels)

    # Bands of 2 kHz from 1 kHz up include the method's own two, at 5-7 and 7-9 kHz.
    width_hz = 2000 if audio_spec.top_hz >= 9000 else audio_spec.top_hz / 6
    edges_hz = np.array([0, *np.arange(width_hz / 2, audio_spec.top_hz, width_hz), audio_spec.top_hz])
    energies = np.array([np.histogram(hz, edges_hz, weights=row)[0] for row in density])
    shares = 100 * energies / energies.sum(axis=1, keepdims=True)
    bands = new_figure()
    axes = bands.subplots()
    places = np.arange(shares.shape[1])
    width = 0.8 / len(labels)
    bars = [axes.bar(places - 0.4 + (index + 0.5) * width, row, width) for index, row in enumerate(shares)]
    axes.set_xticks(
        places,
        [f"{low:.3g}-{high:.3g}" for low, high in zip(edges_hz / 1000, edges_hz[1:] / 1000, strict=False)],
    )
    axes.set(xlabel="kHz", ylabel="% of the class's energy", yscale="log")
    add_legend(axes, bars, labels)
    return [
        Plot("Band energies", "Where each class has its energy, in the training sound.", bands),
        Plot("Spectra", "Averaged over Hamming windows. The model does not listen to the grey band.", spectra),
    ]
