"""Controls for a method's parameters."""

import math
import statistics
from collections.abc import Callable
from typing import Any

from magicgui.widgets import CheckBox, ComboBox, Container, FloatSpinBox, LineEdit, Slider, SpinBox
from magicgui.widgets.bases import ValueWidget, Widget
from napari.viewer import Viewer

from napari_restore.estimates import estimated
from napari_restore.gui.attachment_field import AttachmentField
from napari_restore.gui.picker import Picker
from napari_restore.params import Parameter, RestoreError, Settings, parameters

_LARGEST_INT = 2**31 - 1
_SLIDER_STEPS = 200


class Field(Container[Widget]):
    """One parameter: its control, and an "auto" box if it can be estimated."""

    def __init__(self, parameter: Parameter) -> None:
        self.parameter = parameter
        self.control = _control(parameter)
        self.auto = CheckBox(text="auto", value=parameter.default is None, name="auto")
        extras: list[Widget] = [self.auto] * parameter.optional
        if isinstance(self.control, FloatSpinBox) and not (parameter.advanced or extras):
            extras = [_slider_for(self.control)]
        super().__init__(
            widgets=[self.control, *extras],
            layout="horizontal",
            labels=False,
            name=parameter.name,
            label=parameter.name.upper()
            if len(parameter.name) < 3
            else parameter.name.replace("_", " "),
            # As rich text, a tooltip is wrapped.
            tooltip=f"<p>{parameter.help}</p>",
        )
        self.margins = (0, 0, 0, 0)
        self.auto.changed.connect(self._follow_auto)
        self.value = parameter.default
        self._follow_auto()

    @property
    def value(self) -> Any:
        """The parameter's value, or None for "auto"."""
        if self.auto.value:
            return None
        given, kind = self.control.value, self.parameter.kind
        try:
            if self.parameter.many:  # commas need a space, so that 0,5 is not read as two numbers
                return tuple(kind(word.rstrip(",")) for word in given.split())
            return kind(given)
        except ValueError:
            wanted = (
                "numbers such as 0.5, 2" if self.parameter.many else "a number such as 12.5 or 4e-4"
            )
            raise RestoreError(f"{self.label} is {given!r}; type {wanted}.") from None

    @value.setter
    def value(self, value: Any) -> None:
        self.auto.value = value is None
        if value is not None:
            self._fill(value)

    def show_estimate(self, values: list[Any]) -> None:
        """Put the typical estimate in the greyed control, as a start for setting it by hand."""
        if self.auto.value and values:
            typical = statistics.median_low(values)
            self._fill(float(f"{typical:.4g}") if isinstance(typical, float) else typical)

    def _fill(self, value: Any) -> None:
        self.control.value = ", ".join(map(str, value)) if self.parameter.many else value

    def _follow_auto(self) -> None:
        self.control.enabled = not self.auto.value
        if isinstance(self.control, SpinBox) and self.parameter.optional:
            # Until there is an estimate, the lowest value is only a stand-in.
            self.control.native.setSpecialValueText(" " if self.auto.value else "")


def _slider_for(box: FloatSpinBox) -> Slider:
    """Return a slider that moves with `box`. A wide range gets more room at its low end."""
    slider = Slider(max=_SLIDER_STEPS, readout=False)
    span, power = box.max - box.min, 2 if box.max > 2 else 1

    def follow_box() -> None:
        with slider.changed.blocked():
            slider.value = round(_SLIDER_STEPS * ((box.value - box.min) / span) ** (1 / power))

    def follow_slider() -> None:
        box.value = round(box.min + span * (slider.value / _SLIDER_STEPS) ** power, 2)

    box.changed.connect(follow_box)
    slider.changed.connect(follow_slider)
    follow_box()
    return slider


def _control(parameter: Parameter) -> ValueWidget[Any]:
    low, high = parameter.limits.low, parameter.limits.high
    if parameter.kind is bool:
        return CheckBox(text="")
    if parameter.choices:
        return ComboBox(choices=parameter.choices)
    if parameter.many:
        return LineEdit()
    if parameter.kind is int:
        step = 2 if parameter.limits.odd else 1
        return SpinBox(value=int(low), min=int(low), max=int(min(high, _LARGEST_INT)), step=step)
    if math.isinf(high):  # in the image's units, so no number of decimals suits every image
        return LineEdit()
    box = FloatSpinBox(value=low, min=low, max=high, step=0.05)
    box.native.setDecimals(3)
    return box


class Form:
    """The fields of a method.

    Attributes
    ----------
    fields
        Each parameter's field, by name.
    rows
        The widgets to show, with the advanced fields behind a check box.
    """

    def __init__(self, method: type, viewer: Viewer, picker: Picker) -> None:
        self._method = method
        self.fields: dict[str, Field | AttachmentField] = {
            p.name: AttachmentField(p, viewer, picker) if p.is_attachment else Field(p)
            for p in parameters(method)
        }
        self._advanced = [field for field in self.fields.values() if field.parameter.advanced]
        self._unfold = CheckBox(text="advanced", name="advanced", tooltip="Show more settings.")
        self._unfold.changed.connect(lambda: self.fold())
        self.rows: list[Widget] = [f for f in self.fields.values() if not f.parameter.advanced]
        if self._advanced:
            self.rows += [self._unfold, *self._advanced]

    def fold(self, shown: bool = True) -> None:
        """Show or hide the form, and its advanced fields as the check box says."""
        for row in self.rows:
            row.visible = shown and (self._unfold.value or row not in self._advanced)

    def show(self, settings: Settings) -> None:
        """Set the fields, and unfold the advanced ones if any of them is not the default."""
        for name, field in self.fields.items():
            field.value = value = getattr(settings, name)
            self._unfold.value |= field.parameter.advanced and value != field.parameter.default

    def on_change(self, callback: Callable[[], None]) -> None:
        """Call `callback` whenever a field changes."""
        for field in self.fields.values():
            field.changed.connect(callback)

    def method(self) -> Any:
        """Return the method as the controls describe it."""
        return self._method(**{name: field.value for name, field in self.fields.items()})

    def show_estimates(self, step: dict[str, Any]) -> None:
        """Show the estimates of a recipe step in the fields that are on "auto"."""
        for name, field in self.fields.items():
            field.show_estimate(estimated(step, name))
